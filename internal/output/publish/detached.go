package publish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/fbc"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/output"
	"catalogsync/internal/transfer"
)

// This file builds the same images as a publisher does, for a caller that takes them somewhere itself.

// Files has each package's FBC, by the package's name.
type Files map[string][]byte

// Labels returns what a catalog's image says of its sources and its blocks.
func Labels(content *output.Content) map[string]string { return labelsOf(content) }

// BundleImage builds the image of an inline bundle.
func BundleImage(pkg *catalog.Package, bundle *catalog.Bundle) (ociclient.Image, error) {
	return recipeOf(pkg, bundle).build()
}

// Base is an opm image that has been read.
type Base struct{ image *baseImage }

// ReadBase reads the image that a catalog's image is to be built on.
func ReadBase(ctx context.Context, client *ociclient.Client, repository, tagOrDigest string) (*Base, error) {
	image := &baseImage{repository: repository, tagOrDigest: tagOrDigest}
	return &Base{image}, image.readFrom(ctx, client)
}

// CatalogImage builds a catalog's image. Without a base, it holds the files alone.
func CatalogImage(files Files, labels map[string]string, base *Base) (ociclient.Image, error) {
	layers, err := files.layers()
	if err != nil {
		return ociclient.Image{}, err
	}
	var p publisher
	if base != nil {
		p.base = base.image
	}
	return p.assemble(layers, labels)
}

func (f Files) layers() ([]ociclient.Layer, error) {
	return layerPlan{ready: map[int]pushedLayer{}}.build(f)
}

// maxOpenedSize bounds the files of a catalog that is taken apart, since they are all in memory.
const maxOpenedSize limit.Bytes = 1 << 30

// Opened is a catalog's image that has been taken apart, so that its files can be changed.
type Opened struct {
	Files   Files
	isIndex bool
	bases   []ociclient.Base
}

// Open takes apart an image that CatalogImage has built.
func Open(ctx context.Context, from transfer.Source, digest string) (*Opened, error) {
	top, err := readManifest(ctx, from, digest)
	if err != nil {
		return nil, err
	}
	o := &Opened{isIndex: len(top.Manifests) > 0}
	if !o.isIndex {
		return o, o.addPlatform(ctx, from, top, nil)
	} else if len(top.Manifests) > maxBaseManifests {
		return nil, fmt.Errorf("its index has more than %d images", maxBaseManifests)
	}
	for _, entry := range top.Manifests {
		manifest, err := readManifest(ctx, from, entry.Digest.String())
		if err == nil {
			err = o.addPlatform(ctx, from, manifest, entry.Platform)
		}
		if err != nil {
			return nil, err
		}
	}
	return o, nil
}

func readManifest(ctx context.Context, from transfer.Source, digest string) (manifest ociclient.Manifest, err error) {
	raw, err := from.Manifest(ctx, digest)
	if err == nil {
		err = json.Unmarshal(raw.Data, &manifest)
	}
	return manifest, err
}

func (o *Opened) addPlatform(ctx context.Context, from transfer.Source, manifest ociclient.Manifest, platform *v1.Platform) error {
	base := ociclient.Base{Platform: platform}
	err := transfer.ReadBlob(ctx, from, manifest.Config, func(blob io.Reader) error {
		data, err := archive.ReadBlob(blob, limit.Default())
		return errors.Join(err, json.Unmarshal(data, &base.Config))
	})
	if err != nil {
		return err
	}
	first := slices.IndexFunc(manifest.Layers, func(layer v1.Descriptor) bool { return layer.Annotations[catalogLayer] != "" })
	config := &base.Config
	if first < 0 || len(config.RootFS.DiffIDs) != len(manifest.Layers) || config.Config.Labels[fbc.ConfigsLabel] != configsFolder {
		return errors.New("it is not a catalog's image")
	}
	own := manifest.Layers[first:]
	base.Layers, config.RootFS.DiffIDs = manifest.Layers[:first], config.RootFS.DiffIDs[:first]
	config.History = config.History[:max(len(config.History)-len(own), 0)]
	o.bases = append(o.bases, base)
	// Every platform has the same files.
	if o.Files != nil {
		return nil
	}
	return o.readFiles(ctx, from, own)
}

func (o *Opened) readFiles(ctx context.Context, from transfer.Source, layers []v1.Descriptor) error {
	o.Files = Files{}
	left := maxOpenedSize
	add := func(name string, size int64, content io.Reader) (err error) {
		pkg := path.Base(path.Dir(name))
		if name != fbcPath(pkg) {
			return fmt.Errorf("it has the file %.200q, which is no package's", name)
		}
		if left -= limit.Bytes(size); left < 0 {
			return fmt.Errorf("its files are larger than %s", maxOpenedSize)
		}
		o.Files[pkg], err = io.ReadAll(content)
		return err
	}
	if len(layers) > packageLayers+1 {
		return errors.New("it has too many layers")
	}
	for _, layer := range layers {
		err := transfer.ReadBlob(ctx, from, layer, func(blob io.Reader) error {
			return archive.EachOfCatalog(blob, limit.Set{CatalogSize: maxOpenedSize}, add)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Image builds the image again, with the files as they are now.
func (o *Opened) Image() (ociclient.Image, error) {
	layers, err := o.Files.layers()
	if err != nil {
		return ociclient.Image{}, err
	}
	if o.isIndex {
		return ociclient.NewIndex(o.bases, layers...)
	}
	return o.bases[0].Extend(layers...)
}
