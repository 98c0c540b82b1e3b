package catalog

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/internal/bundleformat"
	"catalogsync/internal/fbc"
	"catalogsync/internal/lists"
	"catalogsync/internal/manifest"
)

// Icon returns the icon that a file-based catalog gives the package, or else that of the default channel's head, or nil.
// Its data and its media type are the author's, and have not been checked.
func (p *Package) Icon() (*fbc.Icon, error) {
	if p.authored != nil {
		if authored, err := p.description(); err != nil || (authored.Package.Icon != nil && len(authored.Package.Icon.Data) > 0) {
			return authored.Package.Icon, err
		}
	}
	csv, err := p.Head().decodeCSV()
	if err != nil || len(csv.Spec.Icon) == 0 {
		return nil, err
	}
	icon := csv.Spec.Icon[0]
	if data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(icon.Data), "")); err == nil && len(data) > 0 {
		return &fbc.Icon{Data: data, MediaType: icon.MediaType}, nil
	}
	return nil, nil
}

// decodeCSV returns an empty CSV for a bundle that has no manifests.
func (b *Bundle) decodeCSV() (v1alpha1.ClusterServiceVersion, error) {
	var decoded manifest.CSV
	data, err := b.CSV()
	if data != nil {
		err = json.Unmarshal(data, &decoded)
	}
	csv := v1alpha1.ClusterServiceVersion{Spec: decoded.Spec.ClusterServiceVersionSpec}
	csv.Annotations, csv.Labels = decoded.Metadata.Annotations, decoded.Metadata.Labels
	return csv, err
}

// WriteFBC writes what a file-based catalog can express of the package, as JSON lines.
func (p *Package) WriteFBC(w io.Writer) error {
	subset := p.FBC()
	if subset == nil {
		return nil
	}
	authored, err := p.description()
	if err != nil {
		return fmt.Errorf("package %s: %w", p.Name, err)
	}
	top := authored.Package
	top.Schema, top.Name, top.DefaultChannel = fbc.SchemaPackage, p.Name, p.DefaultChannel
	channels := lists.Map(subset.Channels, func(channel Channel) fbc.Channel { return channel.asBlob(p.Name, authored.Channels) })
	if err := cmp.Or(writeLines(w, top), writeLines(w, channels...)); err != nil {
		return err
	}
	for _, bundle := range subset.Bundles {
		if err := subset.entryOf(bundle).writeFBC(w, p.Name); err != nil {
			return fmt.Errorf("bundle %s: %w", bundle.Name, err)
		}
	}
	if deprecations := subset.deprecationsBlob(); len(deprecations.Entries) > 0 {
		if err := writeLines(w, deprecations); err != nil {
			return err
		}
	}
	return writeLines(w, authored.Others...)
}

func writeLines[T any](w io.Writer, blobs ...T) error {
	lines := json.NewEncoder(w)
	lines.SetEscapeHTML(false)
	for _, blob := range blobs {
		if err := lines.Encode(blob); err != nil {
			return err
		}
	}
	return nil
}

// asBlob keeps the properties, and the order of the entries, that the channel was written with.
func (c *Channel) asBlob(pkg string, written []fbc.Channel) fbc.Channel {
	blob := fbc.Channel{Schema: fbc.SchemaChannel, Name: c.Name, Package: pkg}
	for _, entry := range c.Entries {
		blob.Entries = append(blob.Entries, fbc.Entry{Name: entry.Name, Edges: entry.edges(), SkipRange: validSkipRange(entry)})
	}
	if i := slices.IndexFunc(written, func(channel fbc.Channel) bool { return channel.Name == c.Name }); i >= 0 {
		positions := map[string]int{}
		for position, entry := range written[i].Entries {
			positions[entry.Name] = position
		}
		slices.SortStableFunc(blob.Entries, func(a, b fbc.Entry) int { return positions[a.Name] - positions[b.Name] })
		blob.Properties = written[i].Properties
	}
	return blob
}

// deprecationsBlob leaves out what is about a channel or a bundle that the FBC lacks, which opm would refuse.
func (p *Package) deprecationsBlob() fbc.Deprecations {
	blob := fbc.Deprecations{Schema: fbc.SchemaDeprecations, Package: p.Name}
	for _, d := range p.Deprecations {
		about, held := fbc.Reference{Schema: fbc.SchemaPackage}, true
		if d.Channel != "" {
			about, held = fbc.Reference{Schema: fbc.SchemaChannel, Name: d.Channel}, p.Channel(d.Channel) != nil
		} else if d.Bundle != "" {
			about, held = fbc.Reference{Schema: fbc.SchemaBundle, Name: d.Bundle}, p.Bundle(d.Bundle) != nil
		}
		if held {
			blob.Entries = append(blob.Entries, fbc.Deprecation{Reference: about, Message: d.Message})
		}
	}
	return blob
}

// entryOf returns the entry whose edges a bundle's inline CSV has in an FBC.
// There, one CSV stands for all channels, so it follows the default channel, or else the first that has it.
func (p *Package) entryOf(bundle *Bundle) *Entry {
	entry := p.Channel(p.DefaultChannel).Entry(bundle.Name)
	for i := 0; entry == nil; i++ {
		entry = p.Channels[i].Entry(bundle.Name)
	}
	return entry
}

func (e *Entry) edges() bundleformat.Edges {
	return bundleformat.Edges{Replaces: e.Replaces, Skips: e.Skips}
}

// writeFBC writes the entry's bundle with an image, or else with its manifests.
func (e *Entry) writeFBC(w io.Writer, pkg string) error {
	b := e.Bundle
	line := fbc.Bundle{Schema: fbc.SchemaBundle, Name: b.Name, Package: pkg, Image: b.Image}
	if authored := b.AsCompiled().Image; b.blob != nil && (authored != "" || (b.Image == "" && !e.Repaired)) {
		written, err := b.blob.Append(nil, b.pieces)
		if err != nil {
			return err
		} else if b.Image != authored {
			return WriteMoved(w, written, authored, b.Image)
		}
		return writeLines(w, json.RawMessage(written))
	}
	if err := e.fill(&line); err != nil {
		return err
	}
	return writeLines(w, line)
}

func (e *Entry) fill(line *fbc.Bundle) error {
	b := e.Bundle
	csv, err := b.decodeCSV()
	if err != nil {
		return err
	}
	if line.Properties, err = b.Properties(); err != nil {
		return err
	}
	for i, p := range line.Properties {
		if p.Type == property.TypePackage && b.Release != releaseInFBC(line.Package, b) {
			line.Properties[i] = property.MustBuildPackage(line.Package, b.Version)
		}
	}
	line.RelatedImages = relatedImages(csv, line.Image)
	// The author may have listed images that the CSV does not name.
	listed, err := b.ListedImages()
	if err != nil {
		return err
	}
	for _, related := range listed {
		if !slices.ContainsFunc(line.RelatedImages, func(other v1alpha1.RelatedImage) bool { return other.Image == related.Image }) {
			line.RelatedImages = append(line.RelatedImages, related)
		}
	}
	if line.Image != "" {
		if len(b.message.Manifests) > 0 {
			line.Properties = append(line.Properties, property.MustBuildCSVMetadata(csv))
		}
		return nil
	}
	manifests, err := b.Manifests()
	if e.Repaired && len(manifests) > 0 {
		manifests[0], err = bundleformat.WithEdges(manifests[0], e.edges(), &e.SkipRange)
	}
	for _, object := range manifests {
		line.Properties = append(line.Properties, property.MustBuildBundleObject(object))
	}
	return err
}

// ListedImages returns the related images that a file-based catalog lists for the bundle, which its CSV need not name.
// A bundle from any other kind of source has none.
func (b *Bundle) ListedImages() ([]v1alpha1.RelatedImage, error) {
	if b.blob == nil {
		return nil, nil
	}
	type listing struct {
		RelatedImages []v1alpha1.RelatedImage `json:"relatedImages"`
	}
	written, err := decodeStored[listing](b.pieces, *b.blob)
	return written.RelatedImages, err
}

// relatedImages lists what a mirror must copy. The compiler has reported each reference that does not parse.
func relatedImages(csv v1alpha1.ClusterServiceVersion, bundleImage string) []v1alpha1.RelatedImage {
	all := manifest.Images(&csv.Spec)
	if !slices.ContainsFunc(csv.Spec.RelatedImages, func(related v1alpha1.RelatedImage) bool { return related.Image == bundleImage }) {
		all = slices.Insert(all, len(csv.Spec.RelatedImages), manifest.Image{RelatedImage: v1alpha1.RelatedImage{Image: bundleImage}})
	}
	valid := lists.Filter(all, func(image manifest.Image) bool { return manifest.IsImage(image.Image) })
	return lists.Map(valid, func(image manifest.Image) v1alpha1.RelatedImage { return image.RelatedImage })
}
