package publish

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"catalogsync/config"
	"catalogsync/internal/archive"
	"catalogsync/internal/curate"
	"catalogsync/internal/fbc"
	"catalogsync/internal/guard"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/output"
	"catalogsync/internal/recall"
)

// The memory of a catalog that has holds is an image of its own, with this one file.
// In the catalog's image it would change the digest whenever something began to wait.
const memoryFile = "memory.json"

// memoryTag has the memory that goes with one of the catalog's tags. Pipelines may share a repository, each with its own tags.
func memoryTag(tag string) string { return fmt.Sprintf("memory-%.121s", tag) }

// memoryImage is the memory as one curation left it. Its image has no manifest if the catalog has no holds.
type memoryImage struct {
	of *curate.Result
	ociclient.Image
	isNeeded bool
	err      error
}

// memoryOf builds the image only once for each curation.
func (p *publisher) memoryOf(content *output.Content) memoryImage {
	if p.memory.of == content.Curation && p.memory.err == nil {
		return p.memory
	}
	p.memory = memoryImage{of: content.Curation}
	if p.target.looksOnly() || content.Record == nil || content.AwaitsMemory {
		return p.memory
	}
	record, err := content.Record()
	if err == nil {
		data, _ := json.Marshal(record) // Its types cannot make encoding fail.
		p.memory.Image, err = ociclient.NewImage([]archive.File{{Path: memoryFile, Data: data}}, nil)
	}
	p.memory.isNeeded, p.memory.err = true, err
	return p.memory
}

func (p *publisher) pushMemory(ctx context.Context, content *output.Content) error {
	image := p.memoryOf(content)
	if !image.isNeeded || image.err != nil {
		return image.err
	}
	for _, tag := range p.target.Tags.Names() {
		if err := p.client.Push(ctx, p.repository, memoryTag(tag), image.Image); err != nil {
			return fmt.Errorf("push the catalog's memory to tag %s, which must be free to move: %w", memoryTag(tag), err)
		}
	}
	return nil
}

// lastImage is the recall.Image of a repository.
type lastImage struct {
	*publisher
	tag, digest string
}

// OpenImage returns the catalog image that was last published to a repository, or nil if there is none. With dry it writes nothing.
func OpenImage(ctx context.Context, to config.Publish, env output.Env, dry bool) (recall.Image, error) {
	image := &lastImage{publisher: newPublisher(target{Publish: to, timeout: minTimeout}, env)}
	image.options.Push = !dry
	var err error
	if image.client, err = ociclient.Connect(ctx, image.options); err == nil {
		err = image.find(ctx)
	}
	// Some registries deny a read of a repository that does not exist. Only one that takes a write shows that the login is not to blame.
	if isInconclusive(err) && !dry {
		empty, _ := ociclient.NewImage(nil, nil) // It has nothing that could fail to pack.
		if refused := image.client.SendParts(ctx, image.repository, empty); refused != nil {
			image.Close()
			return nil, refused
		}
		err = image.find(ctx)
	}
	if image.digest != "" {
		return image, nil
	}
	image.Close()
	if isInconclusive(err) {
		return nil, nil
	}
	return nil, err
}

func isInconclusive(err error) bool {
	return errors.Is(err, ociclient.ErrDenied) || (errors.Is(err, ociclient.ErrMissing) && !errors.Is(err, errListed))
}

// find looks up the first of the catalog's tags that exists.
func (i *lastImage) find(ctx context.Context) (err error) {
	for _, i.tag = range i.target.Tags.Names() {
		if i.digest, err = i.lookUp(ctx, i.tag); i.digest != "" || err != nil {
			break
		}
	}
	return err
}

func (i *lastImage) Digest() string { return i.digest }

func (i *lastImage) Record(ctx context.Context, read func(io.Reader)) error {
	digest, err := i.lookUp(ctx, memoryTag(i.tag))
	if digest == "" {
		return err
	}
	manifest, err := i.client.Manifest(ctx, i.repository, digest)
	if err != nil || len(manifest.Layers) != 1 {
		return err
	}
	err = i.eachFile(ctx, manifest.Layers[0].Digest, maxCatalogSize, func(name string, _ int64, file io.Reader) error {
		if name == memoryFile {
			read(file)
		}
		return nil
	})
	if errors.Is(err, errDamaged) {
		return nil
	}
	return err
}

func (i *lastImage) Packages(ctx context.Context, visit func(pkg string, origins []guard.Item, file io.Reader) error) error {
	err := i.walk(ctx, i.digest, func(pkg string, file io.Reader) error {
		if pkg == fbc.Extras {
			return nil
		}
		// The origins are in the first line, so most files are read no further.
		var start bytes.Buffer
		origins, err := output.ReadOrigins(pkg, io.TeeReader(io.LimitReader(file, int64(limit.Default().UnpackedSize)), &start))
		if err != nil {
			return err
		}
		return visit(pkg, origins, io.MultiReader(&start, file))
	})
	if errors.Is(err, errDamaged) {
		return nil // What is left of it is all that there will ever be.
	}
	return err
}

func (i *lastImage) Close() { i.options.Transport.Close() }
