package publish

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/fbc"
	"catalogsync/internal/guard"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/output"
)

// maxCatalogSize bounds a published catalog, packed and unpacked. The limits on a source's downloads are far too low for one.
const maxCatalogSize limit.Bytes = 8 << 30

// published is a catalog image in the registry. The zero value stands for none.
type published struct {
	// tag is the one that it was read through.
	tag    string
	digest string
	// files has the items of each package, by its name.
	files guard.Files
	// sources is its label with the digests of the sources.
	sources string
	// assumed is set if the registry denied the read, or gave a 404 that it does not confirm, so that this is only what was pushed last.
	assumed bool
	// damaged is set if the registry has lost part of it, so that files may lack some packages.
	damaged bool
	// written is the latest time at which another store may have pushed any of it. It is zero if it is all this process's own work.
	written time.Time
}

func (image published) output() guard.Output {
	held := guard.Output{Files: image.files, Written: make(map[string]time.Time, len(image.files))}
	for name := range image.files {
		held.Written[name] = image.written
	}
	return held
}

// remember notes the image that was just pushed over before. If it kept anything of that, it is not all this process's own work.
func (p *publisher) remember(before published, digest string, pushed *draft, keptAnything bool) {
	p.last = published{digest: digest, files: pushed.files(), sources: pushed.labels[fbc.SourcesLabel]}
	delete(p.found, before.digest)
	if keptAnything {
		p.last.written = before.written
	}
}

// writtenBy returns the latest time at which an image that this process did not push can have been pushed.
// An image records no time, since the same content must give the same digest.
func (p *publisher) writtenBy(digest string) time.Time {
	if p.found[digest].IsZero() {
		p.found[digest] = time.Now()
		if p.last.digest == "" {
			p.found[digest] = p.since
		}
	}
	return p.found[digest]
}

// latestWrite returns the latest time at which another process may have pushed any image that is being judged.
func (p *publisher) latestWrite() time.Time {
	return slices.MaxFunc(append(slices.Collect(maps.Values(p.found)), p.since), time.Time.Compare)
}

// distrustFuture follows a clock that steps back, which would otherwise void every poll and permission until it had caught up.
func (p *publisher) distrustFuture(now time.Time) {
	for _, noted := range []*time.Time{&p.since, &p.permissionSpent, &p.last.written} {
		if noted.After(now) {
			*noted = now
		}
	}
	for digest, found := range p.found {
		if found.After(now) {
			p.found[digest] = now
		}
	}
}

// readPublished returns what the first of the catalog's tags that exists points to now, which another process may have pushed.
func (p *publisher) readPublished(ctx context.Context) (published, error) {
	for _, tag := range p.target.Tags.Names() {
		found, err := p.readTag(ctx, tag)
		if (errors.Is(err, ociclient.ErrDenied) || errors.Is(err, ociclient.ErrMissing)) && found.digest == "" {
			// Some registries answer so for a repository that does not exist. moveTags asks again once it does.
			p.forget()
			return published{tag: tag, digest: p.last.digest, files: p.last.files, sources: p.last.sources, assumed: true, written: p.last.written}, nil
		} else if err != nil || found.digest != "" {
			return found, err
		}
	}
	return published{}, nil
}

func (p *publisher) readTag(ctx context.Context, tag string) (published, error) {
	digest, err := p.lookUp(ctx, tag)
	switch {
	case err != nil, digest == "":
		return published{}, err
	case digest == p.last.digest && !p.last.damaged:
		return published{tag: tag, digest: digest, files: p.last.files, sources: p.last.sources, written: p.last.written}, nil
	}
	found := published{tag: tag, digest: digest, files: guard.Files{}, written: p.writtenBy(digest)}
	manifest, err := p.catalogManifest(ctx, digest)
	if err == nil {
		found.sources, err = p.readSourcesLabel(ctx, manifest)
	}
	if err == nil {
		err = p.walk(ctx, digest, func(pkg string, file io.Reader) (err error) {
			found.files[pkg], err = output.ReadOrigins(pkg, file)
			return err
		})
	}
	if errors.Is(err, errDamaged) {
		found.damaged, err = true, nil
	}
	return found, err
}

// downloadKept gives a draft the files that it keeps from an image.
func (p *publisher) downloadKept(ctx context.Context, from published, d *draft) error {
	if len(d.keep) == 0 {
		return nil
	}
	missing := maps.Clone(d.keep)
	err := p.walk(ctx, from.digest, func(pkg string, file io.Reader) (err error) {
		if d.keep[pkg] != nil {
			delete(missing, pkg)
			d.data[pkg], err = io.ReadAll(file)
		}
		return err
	})
	if errors.Is(err, errDamaged) {
		p.last.damaged, err = true, nil // The next try reads what is left of it.
	}
	if err == nil && len(missing) > 0 {
		err = fmt.Errorf("the image %s lacks a package that it had", from.digest)
	}
	return err
}

// walk visits each package's file in a catalog image. An image of another shape is not ours, and has none.
// If the registry has lost a part, it visits the rest and returns errDamaged.
func (p *publisher) walk(ctx context.Context, digest string, visit func(pkg string, file io.Reader) error) error {
	manifest, err := p.catalogManifest(ctx, digest)
	top := len(manifest.Layers) - 1
	// An earlier release pushed a single layer, with no annotation.
	isOurs := func(layer v1.Descriptor) bool { return top == 0 || layer.Annotations[catalogLayer] != "" }
	if err != nil || top < 0 || !isOurs(manifest.Layers[top]) {
		return err
	}
	var damage error
	// The bound holds for the files of all the layers together.
	left := maxCatalogSize
	for _, layer := range manifest.Layers {
		if !isOurs(layer) {
			continue
		}
		err := p.eachFile(ctx, layer.Digest, left, func(name string, size int64, file io.Reader) error {
			left -= limit.Bytes(size)
			if pkg := path.Base(path.Dir(name)); name == fbcPath(pkg) {
				return visit(pkg, file)
			}
			return nil
		})
		if errors.Is(err, errDamaged) {
			damage = err
		} else if err != nil {
			return err
		}
	}
	return damage
}

func fbcPath(pkg string) string { return "configs/" + pkg + "/catalog.json" }
