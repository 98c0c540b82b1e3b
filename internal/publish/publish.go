// Package publish pushes a catalog as the images that OLM v1 takes: one for each inline bundle, and one for the FBC.
package publish

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/archive"
	"catalogsync/internal/export"
	"catalogsync/internal/fbc"
	"catalogsync/internal/guard"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/source/credentials"
)

// The transport's timeout covers a whole upload, and a catalog's layer can be several megabytes.
const minTimeout = 2 * time.Minute

var errNothingToPublish = errors.New("the source has nothing to publish until it has synced")

// content is what a source serves.
type content struct {
	*export.Content
	// sound is set if the last poll met no problem, so that an empty catalog is worth a first push.
	sound bool
}

// outcome is how a push went.
type outcome struct {
	// image is the catalog by digest. It is empty if the catalog was not pushed.
	image string
	// kept has the packages that the image has in their previous form, or has only for that reason.
	kept []string
	// guarded says what the guard kept, which no retry can change. failure is what a retry may mend.
	guarded, failure error
}

// publisher pushes to one repository. Its calls must not overlap.
type publisher struct {
	options    ociclient.Options
	repository string
	// pushed has the images of each package's bundles, by the package's digest.
	pushed map[string]map[string]string
	// last is the catalog image that was pushed last.
	last published
	// leaveSpent is the time up to which an admin's leave to remove no longer counts: each is good for one push.
	leaveSpent time.Time
}

// newPublisher returns a publisher for a source that has a `publish` section. It honours leave that is given after since.
func newPublisher(cfg config.Source, reader credentials.Reader, since time.Time) *publisher {
	host, repository, _ := strings.Cut(cfg.Publish.Repository, "/")
	limits := limit.Default()
	limits.BlobSize = maxCatalogSize
	return &publisher{repository: repository, leaveSpent: since, options: ociclient.Options{
		Endpoint: host, Namespace: repository, Insecure: cfg.Publish.Insecure, Push: true,
		Token: cfg.Publish.AuthorizationToken, Credentials: reader, Limits: limits,
		Transport: httpclient.New(httpclient.Options{CAFile: cfg.Publish.CAFile, Timeout: max(cfg.RequestTimeout, minTimeout)}),
	}}
}

// Forget makes the next Publish ask the registry about every bundle.
func (p *publisher) Forget() { p.pushed = nil }

// Publish moves the catalog's tag, once the registry has all that the image refers to.
// A package that cannot be pushed, or that must not lose what it would, stays as the tag has it.
func (p *publisher) Publish(ctx context.Context, content content) outcome {
	defer p.options.Transport.Close()
	client, err := ociclient.Connect(ctx, p.options)
	if err != nil {
		return outcome{failure: err}
	}
	before, err := p.readPublished(ctx, client)
	if err != nil {
		return outcome{failure: fmt.Errorf("read the published catalog: %w", err)}
	}
	if before.digest != p.last.digest {
		p.Forget() // Whatever took the tag may have taken bundles too.
	}
	now := guard.Files{}
	for _, member := range content.Packages() {
		if items := content.FBCItems(member); len(items) > 0 {
			now[fbcPath(member.Name)] = items
		}
	}
	if len(content.Extras()) > 0 {
		now[fbcPath(fbc.Extras)] = content.ExtrasItems()
	}
	verdicts := guard.Judge(p.output(before), now, content.Known)
	result := outcome{guarded: verdicts.Err(func(file string) (string, string) {
		if now[file] == nil {
			return "package " + packageOf(file), "would leave the catalog and is kept"
		}
		return "package " + packageOf(file), "would lose part of itself and is kept as it was"
	})}
	now = verdicts.ToRecord(before.files, now)
	kept := map[string]bool{}
	for name := range verdicts.Kept() {
		kept[name] = true
		delete(now, name)
	}
	data, failed := p.pushPackages(ctx, client, content.Snapshot, now)
	for _, name := range slices.Sorted(maps.Keys(failed)) {
		result.failure = errors.Join(result.failure, fmt.Errorf("package %s: %w", packageOf(name), failed[name]))
		if delete(now, name); before.files[name] != nil {
			kept[name] = true
		}
	}
	if before.digest == "" && len(data) == 0 && (!content.sound || result.failure != nil) {
		if result.failure == nil {
			result.guarded = errNothingToPublish
		}
		return result
	}

	previous, err := p.previousForms(ctx, client, before, kept)
	if err != nil {
		result.failure = errors.Join(fmt.Errorf("read the published catalog: %w", err), result.failure)
		return result
	}
	maps.Copy(data, previous)
	digest, err := p.pushCatalog(ctx, client, before, data)
	if err != nil {
		result.failure = errors.Join(fmt.Errorf("push the catalog: %w", err), result.failure)
		return result
	}
	for _, name := range slices.Sorted(maps.Keys(kept)) {
		now[name], result.kept = before.files[name], append(result.kept, packageOf(name))
	}
	p.last, result.image = published{digest: digest, files: now}, client.Reference(p.repository, digest)
	for _, source := range content.Known.Sources {
		if source.RemovalsAllowed.After(p.leaveSpent) && result.failure == nil {
			p.leaveSpent = source.RemovalsAllowed
		}
	}
	return result
}

func (p *publisher) output(image published) guard.Output {
	output := guard.Output{Files: image.files, Written: make(map[string]time.Time, len(image.files))}
	for name := range image.files {
		output.Written[name] = p.leaveSpent
	}
	return output
}

// pushPackages pushes the bundles of the packages that have a file among those given. It returns each file's content or its failure.
func (p *publisher) pushPackages(ctx context.Context, client *ociclient.Client, snapshot *catalog.Snapshot, files guard.Files) (map[string][]byte, map[string]error) {
	type result struct {
		images map[string]string
		data   []byte
		err    error
	}
	members := slices.DeleteFunc(slices.Clone(snapshot.Packages()), func(m catalog.Member) bool { return files[fbcPath(m.Name)] == nil })
	results := make([]result, len(members))
	var group errgroup.Group
	// Building images takes processor and memory, which serving needs too.
	group.SetLimit(min(2*runtime.GOMAXPROCS(0), httpclient.Parallel))
	for i, member := range members {
		group.Go(func() error {
			r := &results[i]
			if r.images = p.pushed[member.Digest()]; r.images == nil {
				r.images, r.err = p.pushBundles(ctx, client, member.FBC())
			}
			var lines bytes.Buffer
			if r.err == nil {
				r.err = member.WriteFBC(&lines, r.images)
			}
			if r.err == nil {
				r.data, r.err = export.WithOrigins(lines.Bytes(), files[fbcPath(member.Name)])
			}
			return nil
		})
	}
	_ = group.Wait() // Each failure is in its result, so that it stops no other package.
	data, failed := map[string][]byte{}, map[string]error{}
	p.pushed = map[string]map[string]string{}
	for i, member := range members {
		if r := results[i]; r.err != nil {
			failed[fbcPath(member.Name)] = r.err
		} else {
			data[fbcPath(member.Name)], p.pushed[member.Digest()] = r.data, r.images
		}
	}
	if name := fbcPath(fbc.Extras); files[name] != nil {
		var lines bytes.Buffer
		if err := export.WriteExtras(&lines, snapshot); err != nil {
			failed[name] = err
		} else {
			data[name] = lines.Bytes()
		}
	}
	return data, failed
}

// pushBundles returns the images of a package's inline bundles, by name.
func (p *publisher) pushBundles(ctx context.Context, client *ociclient.Client, pkg *catalog.Package) (map[string]string, error) {
	images := map[string]string{}
	repository := p.repository + "-bundles/" + pkg.Name
	for _, bundle := range pkg.Bundles {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if bundle.Image != "" {
			continue
		}
		image, err := bundleImage(pkg, bundle)
		if err == nil {
			err = client.Move(ctx, repository, bundleTag(bundle), image, keptBundleTag)
		}
		if err != nil {
			return nil, fmt.Errorf("push bundle %s: %w", bundle.Name, err)
		}
		images[bundle.Name] = client.Reference(repository, image.Digest())
	}
	return images, nil
}

// pushCatalog returns the image's digest.
func (p *publisher) pushCatalog(ctx context.Context, client *ociclient.Client, before published, packages map[string][]byte) (string, error) {
	// This keeps the folder there when the catalog is empty.
	files := []archive.File{{Path: "configs/" + fbc.IgnoreFile}}
	for _, name := range slices.Sorted(maps.Keys(packages)) {
		files = append(files, archive.File{Path: name, Data: packages[name]})
	}
	image, err := ociclient.NewImage(files, map[string]string{fbc.ConfigsLabel: "/configs"})
	if err == nil {
		err = client.Push(ctx, p.repository, revisionTag(image.Digest()), image)
	}
	if err == nil {
		err = p.confirm(ctx, client, before)
	}
	if err == nil {
		err = client.Move(ctx, p.repository, catalogTag, image, revisionTag)
	}
	return image.Digest(), err
}
