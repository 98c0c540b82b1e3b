// Package publish pushes a catalog as the images that OLM v1 takes: one for each inline bundle, and one for the FBC.
//
// The bundles go first, then the catalog under a tag that never moves, and the configured tags last. Before those move, every manifest
// and layer is looked up, and what the registry has lost is pushed again. The catalog's packages are spread over layers by a hash of
// their names, so that a change sends only its own layer.
//
// Nothing is pushed before each source's first poll has ended. A replica that becomes the leader polls before its first push,
// so that it never publishes older content than the leader before it. Each push first reads the catalog that is there, and asks
// package guard what may change. If that catalog cannot be read, nothing is pushed.
package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"catalogsync/internal/copies"
	"catalogsync/internal/guard"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/output"
	"catalogsync/internal/redirect"
)

// outcome is how a push went.
type outcome struct {
	// image is the catalog by digest. It is empty if the catalog was not pushed.
	image string
	// encoded counts the packages that were written anew for it.
	encoded int
	// kept has the packages that the image has in their previous form, or has only for that reason.
	kept []string
	// oldTags are the bundles' tags that the registry keeps on an earlier image.
	oldTags []string
	// guarded says what the guard kept, which no retry can change. failure is what a retry may mend.
	guarded, failure error
	// awaited is set if a replica that only looks has not found every image.
	awaited bool
}

// publisher pushes to one repository. Its calls must not overlap.
type publisher struct {
	target     target
	options    ociclient.Options
	repository string
	ledger     *redirect.Ledger
	copies     *copies.Ledger
	// client is made anew for each push, so that it has the latest credentials.
	client *ociclient.Client
	// base is nil without `baseImage`.
	base *baseImage
	// bundles says how far each package's bundle images have come, by its name.
	bundles map[string]*packageImages
	// checkedFor is the digest of the catalog for which they were last looked up. It is empty if the registry is to be asked again.
	checkedFor string
	// last is the catalog image that was pushed last.
	last published
	// layers are those of that image, by number, unless they have been forgotten.
	layers map[int]pushedLayer
	// memory is what was last made to go beside it.
	memory memoryImage
	// since is when this process became the only one to push. found says when it first met each image that another had pushed.
	since time.Time
	found map[string]time.Time
	// permissionSpent is the time up to which --allow-removals no longer counts.
	permissionSpent time.Time
}

func newPublisher(to target, env output.Env) *publisher {
	host, repository, _ := strings.Cut(to.Repository, "/")
	limits := limit.Default()
	limits.BlobSize = maxCatalogSize
	p := &publisher{
		target: to, repository: repository, ledger: env.BundleImages, copies: env.Copies,
		since: to.leadingSince, permissionSpent: to.leadingSince, found: map[string]time.Time{},
		options: ociclient.Options{
			Endpoint: host, Namespace: repository, Insecure: to.Insecure, Push: !to.looksOnly(),
			Token: to.AuthorizationToken, Credentials: env.Credentials, Limits: limits,
			Transport: httpclient.New(httpclient.Options{CAFile: to.CAFile, Timeout: to.timeout}),
		},
	}
	if to.BaseImage != "" {
		p.base = newBaseImage(to.BaseImage, p.options)
	}
	return p
}

// recheck makes the next push ask the registry about every image, and send what it has lost.
func (p *publisher) recheck() { p.checkedFor = "" }

// forget is recheck, and also has every layer built again.
func (p *publisher) forget() { p.checkedFor, p.layers = "", nil }

// publish moves the catalog's tags, once the registry has all that the image refers to.
// A package that cannot be pushed, or that must not lose what it would, stays as the tags have it.
func (p *publisher) publish(ctx context.Context, content *output.Content) outcome {
	defer p.options.Transport.Close()
	var err error
	if p.client, err = ociclient.Connect(ctx, p.options); err != nil {
		return outcome{failure: err}
	}
	if p.target.looksOnly() {
		return p.lookForBundles(ctx, content)
	}
	before, err := p.readPublished(ctx)
	if err != nil {
		return outcome{failure: fmt.Errorf("read the published catalog: %w", err)}
	}
	if before.digest != p.last.digest {
		p.forget() // Whatever took the tag may have taken bundles too.
	}
	// The tags are about to move if the content has changed, so the registry is asked about everything.
	checksAll := content.Curated().Digest() != p.checkedFor
	if checksAll {
		p.recheck()
		p.forgetLostLayers(ctx)
	}
	permissions := content.Evidence.DropPermissions(p.permissionSpent)
	next, result := p.prepare(ctx, content, before)
	if next == nil {
		return result
	}
	image, err := p.pushRevision(ctx, next, before)
	if err == nil && image.Digest() != before.digest {
		if !checksAll {
			p.recheck() // No tag moves on what an earlier try saw.
			return p.publish(ctx, content)
		} else if before.damaged {
			err = content.Evidence.CheckReplacingDamaged()
		}
	}
	if err == nil {
		var held error
		held, err = p.moveTags(ctx, before, image, next.files(), content.Evidence)
		result.guarded = errors.Join(result.guarded, held)
	}
	if err != nil {
		p.forget() // The cause may be that the registry has lost something.
		result.failure = errors.Join(fmt.Errorf("push the catalog: %w", err), result.failure)
		return result
	}

	p.layers = next.layers.ready
	p.remember(before, image.Digest(), next, result.guarded != nil || len(next.keep) > 0)
	if result.failure == nil {
		p.permissionSpent = permissions
	}
	result.failure = errors.Join(result.failure, p.pushMemory(ctx, content))
	// A package that the image keeps may name images which the catalog no longer needs, so those must not be pruned.
	whole := content.Curated().Digest()
	if len(next.keep) > 0 || result.guarded != nil {
		whole = ""
	}
	result.failure = errors.Join(result.failure, p.copies.NotePublished(p.target.catalog, whole))
	result.image = p.client.Reference(p.repository, image.Digest())
	result.kept = slices.Sorted(maps.Keys(next.keep))
	for _, name := range slices.Sorted(maps.Keys(p.bundles)) {
		result.oldTags = append(result.oldTags, p.bundles[name].oldTags...)
	}
	return result
}

// prepare asks the guard, pushes the bundles, and gathers the files of the next catalog image. The draft is nil if none is to be pushed.
func (p *publisher) prepare(ctx context.Context, content *output.Content, before published) (*draft, outcome) {
	wanted := content.FBCItems()
	decision := guard.Judge(before.output(), wanted, content.Evidence)
	result := outcome{guarded: decision.Err(func(pkg string) (name, fate string) {
		switch {
		case wanted[pkg] == nil:
			return "package " + pkg, "would leave the catalog and is kept"
		case before.files[pkg] == nil:
			return "package " + pkg, "is not added"
		}
		return "package " + pkg, "is kept as it was"
	})}
	// An image that has no package to keep is no more current for that.
	result.guarded = cmp.Or(result.guarded, content.Evidence.Refusal())
	unrecorded := p.settleBundles(ctx, content.Curated(), decision.Write)
	d := &draft{write: decision.Write, keep: decision.Keep, bundles: p.bundles, data: map[string][]byte{}, labels: labelsOf(content)}
	d.layers = p.planLayers(content, d)
	result.failure = errors.Join(p.nestingHint(), d.encode(content, before.files), unrecorded)
	result.encoded = len(d.data)
	if before.digest == "" {
		if len(d.data) == 0 && result.failure != nil {
			return nil, result
		}
		if result.guarded = content.Evidence.CheckFirstPush(len(d.data) == 0); result.guarded != nil {
			return nil, result
		}
	}
	if err := p.downloadKept(ctx, before, d); err != nil {
		result.failure = errors.Join(fmt.Errorf("read the published catalog: %w", err), result.failure)
		return nil, result
	}
	if err := d.removeBlocked(content.Evidence); err != nil {
		result.failure = errors.Join(err, result.failure)
		return nil, result
	}
	if p.base != nil {
		// While the base cannot be read again, the one that was read last will do.
		result.failure = errors.Join(p.base.refresh(ctx), result.failure)
		if p.base.digest == "" {
			return nil, result
		}
	}
	return d, result
}

func (p *publisher) lookForBundles(ctx context.Context, content *output.Content) outcome {
	result := outcome{failure: p.settleBundles(ctx, content.Curated(), nil)}
	for _, name := range slices.Sorted(maps.Keys(p.bundles)) {
		if err := p.bundles[name].err; errors.Is(err, errAwaited) {
			result.awaited = true
		} else if err != nil {
			result.failure = errors.Join(result.failure, fmt.Errorf("look for package %s: %w", name, err))
		}
	}
	return result
}
