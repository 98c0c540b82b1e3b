package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"catalogsync/catalog"
	"catalogsync/internal/guard"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/imageref"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/redirect"
)

// errAwaited means that the leader has not pushed an image yet.
var errAwaited = errors.New("the image is not in the registry yet")

// packageImages is how far one package's bundles have come.
type packageImages struct {
	// digest and inCatalog decide which images the package needs, and under which tags.
	// inCatalog is set if the catalog image gets the package as it is served.
	digest    string
	inCatalog bool
	// confirmed has the images that were seen in the registry since the last recheck, by the bundle's digest.
	confirmed redirect.Bundles
	// servable has those too, and the earlier images of the other bundles, unless the registry has lost them.
	servable redirect.Bundles
	// built has each bundle's latest image, whether or not the registry has it, so that it need not be built again to be looked for.
	built redirect.Bundles
	// oldTags are the versions' tags that the registry keeps on an earlier image.
	oldTags []string
	// err is nil once every bundle is confirmed.
	err error
}

// settleBundles pushes the catalog's inline bundles, or only looks for them, and tells the ledger which may be served.
// files are those that the catalog image is to get. It leaves each package's outcome in p.bundles, and fails only if the ledger does.
func (p *publisher) settleBundles(ctx context.Context, snapshot *catalog.Snapshot, files guard.Files) error {
	known := p.ledger.Published().Of(p.target.Repository)
	var group errgroup.Group
	group.SetLimit(httpclient.Parallel)
	// Building images takes processor and memory, which serving needs too.
	builders := semaphore.NewWeighted(int64(2 * runtime.GOMAXPROCS(0)))
	settled := map[string]*packageImages{}
	for _, member := range snapshot.Packages() {
		images := &packageImages{digest: member.Digest(), inCatalog: files[member.Name] != nil, confirmed: redirect.Bundles{}}
		earlier := cmp.Or(p.bundles[member.Name], new(packageImages))
		if p.checkedFor != "" && earlier.digest == images.digest && earlier.inCatalog == images.inCatalog {
			images = earlier
		}
		settled[member.Name] = images
		if images == earlier && earlier.err == nil {
			continue
		}
		repository := imageref.BundlesPrefix(p.repository, p.target.FlatBundles) + member.Name
		work := packageWork{p, builders, repository, known[member.Name], images}
		group.Go(func() error {
			work.settle(ctx, member.Package, earlier.built)
			return nil
		})
	}
	_ = group.Wait() // Each failure is in its package's outcome, so that it stops no other package.
	p.bundles, p.checkedFor = settled, snapshot.Digest()
	if !p.target.ServeImages {
		return nil
	}
	servable := redirect.Packages{}
	for name, images := range settled {
		if len(images.servable) > 0 {
			servable[name] = images.servable
		}
	}
	return p.ledger.Set(p.target.Repository, servable)
}

var errMayNotNest = errors.New("the registry took no bundle; if it allows only two path segments, " +
	"as OpenShift's internal registry and Docker Hub do, set `publish.flatBundles: true`")

// nestingHint returns errMayNotNest if that could be why every package failed, and else nil. Such registries share no reply that would tell.
func (p *publisher) nestingHint() error {
	if p.target.FlatBundles || strings.Count(p.repository, "/") != 1 {
		return nil
	}
	var hint error
	for _, pkg := range p.bundles {
		if len(pkg.confirmed) > 0 {
			return nil
		} else if ociclient.Refused(pkg.err) && !ociclient.BlockedByPolicy(pkg.err) {
			hint = errMayNotNest
		}
	}
	return hint
}

// packageWork is one try at one package's bundles.
type packageWork struct {
	*publisher
	builders         *semaphore.Weighted
	bundleRepository string
	// known has the images that are served now.
	known redirect.Bundles
	*packageImages
}

// settle stops at the first bundle that fails.
func (w *packageWork) settle(ctx context.Context, pkg *catalog.Package, builtBefore redirect.Bundles) {
	w.servable, w.built, w.err = redirect.Bundles{}, redirect.Bundles{}, nil
	subset := pkg.FBC()
	mayServe := redirect.MayServe(w.target.Publish, pkg.Name)
	for _, bundle := range pkg.Bundles {
		// A version's tag names only what the catalog image does, since an oci source reads those tags.
		placedIn, versionTag := pkg, ""
		if subset != nil && subset.Bundle(bundle.Name) != nil {
			placedIn = subset
			if w.inCatalog {
				versionTag = bundleTag(bundle)
			}
		}
		if bundle.Image != "" || (versionTag == "" && !mayServe) {
			continue
		}
		id := bundle.Digest()
		w.built[id] = cmp.Or(builtBefore[id], w.known[id])
		if _, done := w.confirmed[id]; !done && w.err == nil {
			if w.err = w.confirm(ctx, placedIn, bundle, versionTag); w.err != nil {
				w.err = fmt.Errorf("bundle %s: %w", bundle.Name, w.err)
			}
		}
		if image, done := w.confirmed[id]; done {
			w.servable[id] = image
		} else if image, served := w.known[id]; served && !w.isLost(ctx, image) {
			w.servable[id] = image
		}
	}
}

// confirm adds a bundle to those that are confirmed. Without a version's tag, its image gets one that only holds it.
func (w *packageWork) confirm(ctx context.Context, pkg *catalog.Package, bundle *catalog.Bundle, versionTag string) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	from, id := recipeOf(pkg, bundle), bundle.Digest()
	image := w.built[id]
	isKnown := image.Recipe == from.sum() && image.Layer != "" && repositoryOf(image) == w.bundleRepository
	// An image whose digest is known is built only if it has to be pushed.
	if isKnown {
		err = w.look(ctx, image, versionTag)
	}
	if !isKnown || (errors.Is(err, errAwaited) && !w.target.looksOnly()) {
		err = w.buildAndPush(ctx, from, versionTag)
	}
	if err == nil {
		w.confirmed[id] = w.built[id]
	}
	return err
}

// buildAndPush only looks for the image on a replica that does not lead.
func (w *packageWork) buildAndPush(ctx context.Context, from recipe, versionTag string) error {
	if err := w.builders.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.builders.Release(1)
	built, err := from.build()
	if err != nil {
		return err
	}
	image := redirect.Image{Reference: w.client.Reference(w.bundleRepository, built.Digest()), Recipe: from.sum()}
	image.Layer, image.Config = built.BundleBlobs()
	w.built[from.bundle.Digest()] = image
	if w.target.looksOnly() {
		return w.look(ctx, image, "")
	}
	if err := w.push(ctx, built, versionTag); err != nil || !w.target.ServeImages {
		return err
	}
	// A registry's policy may take an image and let nobody pull it, and then the bundle must stay inline.
	_, err = w.client.Has(ctx, w.bundleRepository, built.Digest(), built.Digest())
	return err
}

func (w *packageWork) push(ctx context.Context, image ociclient.Image, versionTag string) error {
	if versionTag == "" {
		return w.client.Push(ctx, w.bundleRepository, keptBundleTag(image.Digest()), image)
	}
	if err := w.client.SendParts(ctx, w.bundleRepository, image); err != nil {
		return err
	}
	err := w.client.Move(ctx, w.bundleRepository, versionTag, image, keptBundleTag)
	if errors.Is(err, ociclient.ErrTagStays) {
		// Catalogs name the image by its digest, so they can do without the tag.
		w.oldTags = append(w.oldTags, w.bundleRepository+":"+versionTag)
		return nil
	}
	return err
}

// look fails with errAwaited unless the registry has all of the image. The leader also needs it to have its tag.
func (w *packageWork) look(ctx context.Context, image redirect.Image, versionTag string) error {
	digest, tag := digestOf(image), versionTag
	if w.target.looksOnly() {
		tag = digest
	} else if tag == "" {
		tag = keptBundleTag(digest)
	}
	has, err := w.client.Has(ctx, w.bundleRepository, tag, digest)
	lacks := !has
	if has {
		lacks, err = w.lacksBlobs(ctx, image)
	}
	if err == nil && lacks {
		return errAwaited
	}
	return err
}

// isLost reports whether the registry itself says that an image cannot be pulled. It is not asked while it gives no answers.
func (w *packageWork) isLost(ctx context.Context, image redirect.Image) bool {
	if !errors.Is(w.err, errAwaited) && !ociclient.Answered(w.err) {
		return false
	}
	// After a change of `flatBundles`, the image that is served is in another repository than the next one.
	if _, err := w.client.Digest(ctx, repositoryOf(image), digestOf(image)); err != nil {
		return errors.Is(err, ociclient.ErrNotFound) || ociclient.BlockedByPolicy(err)
	}
	lacks, _ := w.lacksBlobs(ctx, image)
	return lacks
}

// repositoryOf returns an image's repository, without the host.
func repositoryOf(image redirect.Image) string {
	name, _, _ := strings.Cut(image.Reference, "@")
	_, repository, _ := strings.Cut(name, "/")
	return repository
}

func digestOf(image redirect.Image) string {
	_, digest, _ := strings.Cut(image.Reference, "@")
	return digest
}
