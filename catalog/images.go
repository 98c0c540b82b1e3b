package catalog

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/encoding/protowire"

	"catalogsync/internal/imageref"
)

var bundlePathField = new(api.Bundle).ProtoReflect().Descriptor().Fields().ByName("bundlePath").Number()

// WithImages returns the package with OLM sent to other images for some bundles, which are given by name.
// Such a bundle keeps only its CSV of what it had inline. If nothing would change, the result is the package itself.
func (p *Package) WithImages(images map[string]string) *Package {
	moves := func(b *Bundle) bool { return images[b.Name] != "" && images[b.Name] != b.Image }
	if !slices.ContainsFunc(p.Bundles, moves) {
		return p
	}
	with := *p
	with.Bundles, with.Channels = slices.Clone(p.Bundles), slices.Clone(p.Channels)
	for i, bundle := range p.Bundles {
		if moves(bundle) {
			with.Bundles[i] = bundle.withImage(images[bundle.Name])
		}
	}
	for i, channel := range p.Channels {
		entries := slices.Clone(channel.Entries)
		for k := range entries {
			entries[k].Bundle = with.Bundle(entries[k].Name)
		}
		with.Channels[i].Entries = entries
	}
	with.digest, with.listingSize = with.computeDigest(), with.computeListingSize()
	return &with
}

// AtDigest returns a bundle that is named by tag with a digest in the tag's place. If digest is empty, it is the bundle itself.
func (b *Bundle) AtDigest(digest string) *Bundle {
	if digest == "" {
		return b
	}
	return b.withImage(imageref.Repository(b.Image) + "@" + digest)
}

func (b *Bundle) withImage(image string) *Bundle {
	with := *b
	with.Image, with.compiled, with.contentID = image, b.AsCompiled(), b.ContentSum()
	with.digest = fmt.Sprintf("%x", sha256.Sum256([]byte(with.compiled.digest+" "+image)))
	if b.Image == "" {
		with.message.Manifests, with.message.Trimmed = b.message.Manifests[:1], nil
	}
	return &with
}

// WrittenImage is the bundle's image as its source names it, whatever has taken its place since.
func (b *Bundle) WrittenImage() string { return b.AsCompiled().Image }

// AsCompiled returns the bundle with the image, or the lack of one, that its stored message and blob have.
func (b *Bundle) AsCompiled() *Bundle { return cmp.Or(b.compiled, b) }

// OwnImage is the image under the name that the bundle's source gives it, with the digest of AtDigest. It is empty for a bundle that came inline.
func (b *Bundle) OwnImage() string {
	if digest := b.ContentDigest(); b.IsNamedByTag() && digest != "" {
		return imageref.Repository(b.AsCompiled().Image) + "@" + digest
	}
	return b.AsCompiled().Image
}

// appendImage overrides the image in a stored message, since the last value of a field wins.
func (b *Bundle) appendImage(dst []byte) []byte {
	if b.compiled == nil {
		return dst
	}
	return protowire.AppendString(protowire.AppendTag(dst, bundlePathField, protowire.BytesType), b.Image)
}

func (b *Bundle) appendedImageSize() int { return len(b.appendImage(nil)) }

// WriteMoved writes an author's olm.bundle with another image, also among its related images. All else passes through.
func WriteMoved(w io.Writer, written []byte, from, to string) error {
	type object = map[string]json.RawMessage
	var blob object
	if err := json.Unmarshal(written, &blob); err != nil {
		return err
	}
	var related []object
	err := json.Unmarshal(blob["relatedImages"], &related)
	// Neither a string nor JSON that has just been read can fail to encode.
	blob["image"], _ = json.Marshal(to)
	if err == nil && len(related) > 0 {
		for _, entry := range related {
			var image string
			if json.Unmarshal(entry["image"], &image) == nil && image == from {
				entry["image"] = blob["image"]
			}
		}
		blob["relatedImages"], _ = json.Marshal(related)
	}
	return writeLines(w, blob)
}
