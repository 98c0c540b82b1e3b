// Package publish pushes a catalog as the images that OLM v1 takes: one for each inline bundle, and one for the FBC.
package publish

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"catalogsync/internal/guard"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/redirect"
	"catalogsync/internal/source/credentials"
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
	target     Target
	options    ociclient.Options
	repository string
	ledger     *redirect.Ledger
	// base is nil without `baseImage`.
	base *baseImage
	// settled is nil if the registry is to be asked about every image.
	settled map[packageKey]packageImages
	// builtImages has the latest image of each bundle, and settledFor is the digest of the catalog that has them.
	builtImages redirect.Packages
	settledFor  string
	// last is the catalog image that was pushed last.
	last published
	// layers are those of that image, by number, unless they have been forgotten.
	layers map[int]pushedLayer
	// since is when this process became the only one to push. found says when it first met each image that another had pushed.
	since time.Time
	found map[string]time.Time
	// permissionSpent is the time up to which --allow-removals no longer counts, since each is good for one push.
	permissionSpent time.Time
}

func newPublisher(target Target, reader credentials.Reader, ledger *redirect.Ledger) *publisher {
	host, repository, _ := strings.Cut(target.Repository, "/")
	limits := limit.Default()
	limits.BlobSize = maxCatalogSize
	p := &publisher{target: target, repository: repository, ledger: ledger, options: ociclient.Options{
		Endpoint: host, Namespace: repository, Insecure: target.Insecure, Push: !target.LooksOnly,
		Token: target.AuthorizationToken, Credentials: reader, Limits: limits,
		Transport: httpclient.New(httpclient.Options{CAFile: target.CAFile, Timeout: target.timeout}),
	}}
	p.since, p.permissionSpent, p.found = target.Since, target.Since, map[string]time.Time{}
	if target.BaseImage != "" {
		p.base = newBaseImage(target.BaseImage, p.options)
	}
	return p
}

// Recheck makes the next Publish ask the registry about every image, and push what it has lost.
func (p *publisher) Recheck() { p.settled = nil }

// Forget is Recheck, and also has every layer built again.
func (p *publisher) Forget() { p.settled, p.layers = nil, nil }

// Publish moves the catalog's tags, once the registry has all that the image refers to.
// A package that cannot be pushed, or that must not lose what it would, stays as the tags have it.
func (p *publisher) Publish(ctx context.Context, content content) outcome {
	defer p.options.Transport.Close()
	client, err := ociclient.Connect(ctx, p.options)
	if err != nil {
		return outcome{failure: err}
	} else if p.target.LooksOnly {
		return p.lookForBundles(ctx, client, content)
	}
	before, err := p.readPublished(ctx, client)
	if err != nil {
		return outcome{failure: fmt.Errorf("read the published catalog: %w", err)}
	}
	if before.digest != p.last.digest {
		p.Forget() // Whatever took the tag may have taken bundles too.
	}
	if content.Curated.Digest() != p.settledFor {
		p.Recheck() // The tags are about to move.
	}
	p.settledFor = content.Curated.Digest()
	checksAll := p.settled == nil
	if checksAll {
		p.forgetLostLayers(ctx, client)
	}
	now := filesOf(content)
	verdicts := guard.Judge(before.output(), now, content.Known)
	result := outcome{guarded: verdicts.Err(func(file string) (string, string) {
		switch {
		case now[file] == nil:
			return "package " + packageOf(file), "would leave the catalog and is kept"
		case before.files[file] == nil:
			return "package " + packageOf(file), "is not added"
		}
		return "package " + packageOf(file), "is kept as it was"
	})}
	now = verdicts.ToRecord(before.files, now)
	kept := map[string]bool{}
	for name := range verdicts.Kept() {
		delete(now, name)
		if before.files[name] != nil {
			kept[name] = true
		}
	}
	images, err := p.settleBundles(ctx, client, content.Curated, now)
	plan := p.planLayers(content, now, images, kept)
	data, failed := writeFiles(content, plan.toWrite(now), images)
	result.failure = p.nestingHint(images)
	for _, name := range slices.Sorted(maps.Keys(failed)) {
		result.failure = errors.Join(result.failure, fmt.Errorf("package %s: %w", packageOf(name), failed[name]))
		delete(plan.recipes, layerOf(name))
		if delete(now, name); before.files[name] != nil {
			kept[name] = true
		}
	}
	result.failure = errors.Join(result.failure, err)
	if before.digest == "" {
		if len(data) == 0 && result.failure != nil {
			return result
		} else if result.guarded = content.unfitForFirstPush(len(data) == 0); result.guarded != nil {
			return result
		}
	}

	previous, err := p.previousForms(ctx, client, before, kept)
	if err != nil {
		result.failure = errors.Join(fmt.Errorf("read the published catalog: %w", err), result.failure)
		return result
	}
	maps.Copy(data, previous)
	for name := range kept {
		now[name] = before.files[name]
	}
	if p.base != nil {
		// While the base cannot be read again, the one that was read last will do.
		if result.failure = errors.Join(p.base.refresh(ctx), result.failure); p.base.digest == "" {
			return result
		}
	}
	layers, pushed, err := plan.build(data)
	var image ociclient.Image
	if err == nil {
		image, err = p.pushRevision(ctx, client, layers)
	}
	if err == nil && image.Digest() != before.digest {
		if !checksAll {
			p.Recheck() // No tag moves on what an earlier try saw.
			return p.Publish(ctx, content)
		} else if before.damaged && !content.sound {
			err = errDamagedAndInDoubt
		}
	}
	var held error
	if err == nil {
		held, err = p.moveTags(ctx, client, before, image, now, content.Known)
	}
	result.guarded = errors.Join(result.guarded, held)
	if err != nil {
		p.Forget() // The cause may be that the registry has lost something.
		result.failure = errors.Join(fmt.Errorf("push the catalog: %w", err), result.failure)
		return result
	}
	p.layers, result.encoded = pushed, len(data)-len(previous)
	for _, name := range slices.Sorted(maps.Keys(images)) {
		result.oldTags = append(result.oldTags, images[name].oldTags...)
	}
	for _, name := range slices.Sorted(maps.Keys(kept)) {
		result.kept = append(result.kept, packageOf(name))
	}
	p.remember(before, image.Digest(), now, result.guarded != nil || len(kept) > 0)
	result.image = client.Reference(p.repository, image.Digest())
	for _, source := range content.Known.Sources {
		if source.RemovalsAllowed.After(p.permissionSpent) && result.failure == nil {
			p.permissionSpent = source.RemovalsAllowed
		}
	}
	return result
}

func (p *publisher) lookForBundles(ctx context.Context, client *ociclient.Client, content content) outcome {
	images, err := p.settleBundles(ctx, client, content.Curated, nil)
	result := outcome{failure: err}
	for _, name := range slices.Sorted(maps.Keys(images)) {
		if err := images[name].err; errors.Is(err, errAwaited) {
			result.awaited = true
		} else if err != nil {
			result.failure = errors.Join(result.failure, fmt.Errorf("look for package %s: %w", name, err))
		}
	}
	return result
}
