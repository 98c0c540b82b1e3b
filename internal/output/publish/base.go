package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"catalogsync/internal/fbc"
	"catalogsync/internal/limit"
	"catalogsync/internal/lists"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/source/image"
)

const (
	// MaxBaseLayerSize is bounded since a layer of the base passes through memory on its way to the registry.
	MaxBaseLayerSize limit.Bytes = 256 << 20
	maxBaseManifests             = 64
)

// ociLayerTypes has the type that an OCI manifest gives to each kind of layer that can be copied.
var ociLayerTypes = map[types.MediaType]types.MediaType{
	types.DockerLayer: types.OCILayer, types.OCILayer: types.OCILayer, types.OCILayerZStd: types.OCILayerZStd,
	types.DockerUncompressedLayer: types.OCIUncompressedLayer, types.OCIUncompressedLayer: types.OCIUncompressedLayer,
}

// baseImage is the image that `baseImage` names.
type baseImage struct {
	name                    string
	options                 ociclient.Options
	repository, tagOrDigest string

	// digest and the rest are of the image that was read last. digest is empty before that.
	digest    string
	isIndex   bool
	platforms []ociclient.Base
	// stale has the folders that hold the base's own catalog or cache, on any platform.
	stale []string
}

// newBaseImage takes the login and the CA from the options for publishing. The config's check has parsed the name.
func newBaseImage(name string, publishing ociclient.Options) *baseImage {
	named, _ := reference.ParseDockerRef(name)
	b := &baseImage{name: name, options: publishing, repository: reference.Path(named)}
	if digested, byDigest := named.(reference.Digested); byDigest {
		b.tagOrDigest = digested.Digest().String()
	} else if tagged, byTag := named.(reference.Tagged); byTag {
		b.tagOrDigest = tagged.Tag()
	}
	hostname := func(host string) string { return (&url.URL{Host: host}).Hostname() }
	b.options.Endpoint, b.options.Namespace, b.options.Push, b.options.LoginOptional = reference.Domain(named), b.repository, false, true
	// What the base holds is run as a pod, so `insecure` does not reach beyond the host that it was set for.
	b.options.Insecure = publishing.Insecure && hostname(b.options.Endpoint) == hostname(publishing.Endpoint)
	b.options.Limits.BlobSize = MaxBaseLayerSize
	return b
}

// refresh reads the base again if its tag has moved. After a failure, the base is as it was.
func (b *baseImage) refresh(ctx context.Context) error {
	if b.digest == b.tagOrDigest {
		return nil
	}
	if err := b.read(ctx); err != nil {
		return fmt.Errorf("read baseImage %s: %w", b.name, err)
	}
	return nil
}

func (b *baseImage) read(ctx context.Context) error {
	client, err := ociclient.Connect(ctx, b.options)
	if err != nil {
		return err
	}
	return b.readFrom(ctx, client)
}

func (b *baseImage) readFrom(ctx context.Context, client *ociclient.Client) error {
	digest, err := client.Digest(ctx, b.repository, b.tagOrDigest)
	if strings.Contains(b.tagOrDigest, ":") {
		digest = b.tagOrDigest
	}
	if err != nil || digest == b.digest {
		return err
	}
	top, err := client.Manifest(ctx, b.repository, digest)
	if err != nil {
		return err
	} else if len(top.Manifests) > maxBaseManifests {
		return fmt.Errorf("its index has more than %d images", maxBaseManifests)
	}
	var platforms []ociclient.Base
	var stale []string
	add := func(manifest ociclient.Manifest, platform *v1.Platform) error {
		base, err := b.readPlatform(ctx, client, manifest)
		if err != nil {
			return err
		}
		opm, err := b.findOPM(ctx, client, base)
		stale = append(stale, staleFolders(base.Config.Config, opm)...)
		// With no cache folder, opm builds a fresh cache at each start.
		base.Config.Config.Entrypoint, base.Config.Config.Cmd = []string{opm}, []string{"serve", configsFolder}
		base.Platform = platform
		platforms = append(platforms, base.WithLabels(map[string]string{fbc.DatabaseLabel: "", fbc.ConfigsLabel: configsFolder}))
		return err
	}
	if len(top.Manifests) == 0 {
		err = add(top, nil)
	}
	for _, entry := range top.Manifests {
		// The others are attestations, or are for systems that opm is not run on.
		if entry.Platform == nil || entry.Platform.OS != "linux" {
			continue
		}
		manifest, err := client.Manifest(ctx, b.repository, entry.Digest.String())
		if err == nil {
			err = add(manifest, entry.Platform)
		}
		if err != nil {
			return fmt.Errorf("platform %s: %w", entry.Platform, err)
		}
	}
	if err != nil || len(platforms) == 0 {
		return cmp.Or(err, errors.New("it has no image for Linux"))
	}
	slices.Sort(stale)
	b.digest, b.isIndex, b.platforms, b.stale = digest, len(top.Manifests) > 0, platforms, slices.Compact(stale)
	return nil
}

func (b *baseImage) readPlatform(ctx context.Context, client *ociclient.Client, manifest ociclient.Manifest) (base ociclient.Base, err error) {
	if !manifest.Config.MediaType.IsConfig() {
		return base, errors.New("it is no container image; name an opm image")
	}
	for _, layer := range manifest.Layers {
		mediaType := ociLayerTypes[layer.MediaType]
		if mediaType == "" {
			return base, fmt.Errorf("layer %s has the type %q, which cannot be copied", layer.Digest, layer.MediaType)
		} else if layer.Size < 0 || limit.Bytes(layer.Size) > MaxBaseLayerSize {
			return base, fmt.Errorf("layer %s is larger than %s; name a plain opm image, and not a catalog that was built on one",
				layer.Digest, MaxBaseLayerSize)
		}
		base.Layers = append(base.Layers, v1.Descriptor{MediaType: mediaType, Size: layer.Size, Digest: layer.Digest})
	}
	data, err := image.Repository{Client: client, Name: b.repository, Limits: limit.Default()}.ReadConfig(ctx, manifest.Config)
	if err == nil {
		err = json.Unmarshal(data, &base.Config)
	}
	return base, err
}

// extend builds the catalog image on the base that was read last.
func (b *baseImage) extend(catalog []ociclient.Layer, labels map[string]string) (ociclient.Image, error) {
	emptying, err := emptyingLayer(b.stale)
	if err != nil {
		return ociclient.Image{}, err
	}
	layers := append([]ociclient.Layer{emptying}, catalog...)
	platforms := lists.Map(b.platforms, func(platform ociclient.Base) ociclient.Base { return platform.WithLabels(labels) })
	if b.isIndex {
		return ociclient.NewIndex(platforms, layers...)
	}
	return platforms[0].Extend(layers...)
}

// copyLayers gives a repository those of the base's layers that it lacks. Only then is the base's registry needed.
func (b *baseImage) copyLayers(ctx context.Context, to *ociclient.Client, repository string) error {
	for _, platform := range b.platforms {
		for _, layer := range platform.Layers {
			err := to.CopyBlob(ctx, repository, layer, func() (io.ReadCloser, error) {
				from, err := ociclient.Connect(ctx, b.options)
				if err != nil {
					return nil, err
				}
				return from.OpenBlob(ctx, b.repository, layer.Digest)
			})
			if err != nil {
				return fmt.Errorf("copy a layer of baseImage %s: %w", b.name, err)
			}
		}
	}
	return nil
}
