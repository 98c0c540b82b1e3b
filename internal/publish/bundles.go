package publish

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"catalogsync/catalog"
	"catalogsync/internal/guard"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/imageref"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/redirect"
)

// errAwaited means that the leader has not pushed an image yet.
var errAwaited = errors.New("the image is not in the registry yet")

// packageKey names all that decides which images a package needs, and under which tags.
type packageKey struct {
	digest string
	// inCatalog is set if the catalog image gets the package as it is served.
	inCatalog bool
}

// packageImages is how far one package's bundles have come.
type packageImages struct {
	// confirmed has the images that were seen in the registry since the last Forget, by the bundle's digest.
	confirmed redirect.Bundles
	// servable has those too, and the earlier images of the other bundles, unless the registry has lost them.
	servable redirect.Bundles
	// next is the image that was built last and not confirmed.
	next redirect.Image
	// err is nil once every bundle is confirmed.
	err error
}

// settleBundles pushes the catalog's inline bundles, or only looks for them, and tells the ledger which may be served.
// files are those that the catalog image is to get. The result has each package by its name.
func (p *publisher) settleBundles(ctx context.Context, client *ociclient.Client, snapshot *catalog.Snapshot, files guard.Files) (map[string]packageImages, error) {
	members, known := snapshot.Packages(), p.ledger.Of(p.target.Repository)
	keys, results := make([]packageKey, len(members)), make([]packageImages, len(members))
	var group errgroup.Group
	// Building images takes processor and memory, which serving needs too.
	group.SetLimit(min(2*runtime.GOMAXPROCS(0), httpclient.Parallel))
	for i, member := range members {
		keys[i] = packageKey{member.Digest(), files[fbcPath(member.Name)] != nil}
		earlier, tried := p.settled[keys[i]]
		if results[i] = earlier; tried && earlier.err == nil {
			continue
		}
		group.Go(func() error {
			work := packageWork{p, client, p.repository + "-bundles/" + member.Name, known[member.Name], earlier}
			results[i] = work.settle(ctx, member.Package, keys[i].inCatalog)
			return nil
		})
	}
	_ = group.Wait() // Each failure is in its result, so that it stops no other package.

	byName, servable := map[string]packageImages{}, redirect.Packages{}
	p.settled = map[packageKey]packageImages{}
	for i, member := range members {
		if byName[member.Name], p.settled[keys[i]] = results[i], results[i]; len(results[i].servable) > 0 {
			servable[member.Name] = results[i].servable
		}
	}
	if !p.target.ServeImages {
		return byName, nil
	}
	return byName, p.ledger.Set(p.target.Repository, servable)
}

// packageWork is one try at one package's bundles.
type packageWork struct {
	*publisher
	client           *ociclient.Client
	bundleRepository string
	// known has the images that are served now.
	known redirect.Bundles
	packageImages
}

// settle stops at the first bundle that fails.
func (w *packageWork) settle(ctx context.Context, pkg *catalog.Package, inCatalog bool) packageImages {
	w.confirmed, w.servable, w.err = maps.Clone(w.confirmed), redirect.Bundles{}, nil
	if w.confirmed == nil {
		w.confirmed = redirect.Bundles{}
	}
	inFBC, subset := map[string]bool{}, pkg.FBC()
	if subset != nil {
		for _, bundle := range subset.Bundles {
			inFBC[bundle.Name] = true
		}
	}
	// A package whose name no repository can have stays inline.
	mayServe := w.target.ServeImages && imageref.IsPrefix(w.target.Repository+"-bundles/"+pkg.Name)
	for _, bundle := range pkg.Bundles {
		// A version's tag names only what the catalog image does, since an oci source reads those tags.
		placedIn, versionTag := pkg, ""
		if inFBC[bundle.Name] {
			if placedIn = subset; inCatalog {
				versionTag = bundleTag(bundle)
			}
		}
		if bundle.Image != "" || (versionTag == "" && !mayServe) {
			continue
		}
		id := bundle.Digest()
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
	return w.packageImages
}

// confirm adds a bundle to those that are confirmed. Without a version's tag, its image gets one that only holds it.
func (w *packageWork) confirm(ctx context.Context, pkg *catalog.Package, bundle *catalog.Bundle, versionTag string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	from, err := recipeOf(pkg, bundle)
	if err != nil {
		return err
	}
	sum, image := from.sum(), w.known[bundle.Digest()]
	if image.Recipe != sum {
		image = w.next
	}
	// An image whose digest is known is built only if it has to be pushed.
	if image.Recipe == sum {
		err = w.look(ctx, image, versionTag)
	}
	if image.Recipe != sum || (errors.Is(err, errAwaited) && !w.target.LooksOnly) {
		var built ociclient.Image
		if built, err = from.build(); err != nil {
			return err
		}
		image = redirect.Image{Reference: w.client.Reference(w.bundleRepository, built.Digest()), Recipe: sum}
		switch w.next = image; {
		case w.target.LooksOnly:
			err = w.look(ctx, image, "")
		case versionTag == "":
			err = w.client.Push(ctx, w.bundleRepository, keptBundleTag(built.Digest()), built)
		default:
			err = w.client.Move(ctx, w.bundleRepository, versionTag, built, keptBundleTag)
		}
	}
	if err == nil {
		w.confirmed[bundle.Digest()] = image
	}
	return err
}

// look fails with errAwaited unless the registry has the image. The leader also needs it to have its tag.
func (w *packageWork) look(ctx context.Context, image redirect.Image, versionTag string) error {
	digest, tag := digestOf(image), versionTag
	if w.target.LooksOnly {
		tag = digest
	} else if tag == "" {
		tag = keptBundleTag(digest)
	}
	has, err := w.client.Has(ctx, w.bundleRepository, tag, digest)
	if err == nil && !has {
		return errAwaited
	}
	return err
}

// isLost reports whether the registry itself says that an image is gone. It is not asked while it gives no answers.
func (w *packageWork) isLost(ctx context.Context, image redirect.Image) bool {
	if !errors.Is(w.err, errAwaited) && !ociclient.Answered(w.err) {
		return false
	}
	_, err := w.client.Digest(ctx, w.bundleRepository, digestOf(image))
	return errors.Is(err, ociclient.ErrNotFound)
}

func digestOf(image redirect.Image) string {
	_, digest, _ := strings.Cut(image.Reference, "@")
	return digest
}
