package catalog

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/internal/compile/manifest"
)

// These mirror opm's declcfg types, whose package would link a container runtime's libraries into the daemon.
type (
	fbcPackage struct {
		Schema         string `json:"schema"`
		Name           string `json:"name"`
		DefaultChannel string `json:"defaultChannel"`
		Icon           *Icon  `json:"icon,omitempty"`
		Description    string `json:"description,omitempty"`
	}
	fbcChannel struct {
		Schema  string     `json:"schema"`
		Name    string     `json:"name"`
		Package string     `json:"package"`
		Entries []fbcEntry `json:"entries"`
	}
	fbcEntry struct {
		Name      string   `json:"name"`
		Replaces  string   `json:"replaces,omitempty"`
		Skips     []string `json:"skips,omitempty"`
		SkipRange string   `json:"skipRange,omitempty"`
	}
	fbcBundle struct {
		Schema        string                  `json:"schema"`
		Name          string                  `json:"name"`
		Package       string                  `json:"package"`
		Image         string                  `json:"image"`
		Properties    []property.Property     `json:"properties"`
		RelatedImages []v1alpha1.RelatedImage `json:"relatedImages,omitempty"`
	}
)

// Icon is a package's picture. Both fields are a stranger's word.
type Icon struct {
	Data      []byte `json:"base64data"`
	MediaType string `json:"mediatype"`
}

// Icon returns the icon of the default channel's head, or nil.
func (p *Package) Icon() (*Icon, error) {
	csv, err := p.Channel(p.DefaultChannel).Head().Bundle.decodeCSV()
	if err != nil || len(csv.Spec.Icon) == 0 {
		return nil, err
	}
	icon := csv.Spec.Icon[0]
	if data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(icon.Data), "")); err == nil && len(data) > 0 {
		return &Icon{data, icon.MediaType}, nil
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
// images, which may be nil, gives the image that an inline bundle was published as, by the bundle's name.
func (p *Package) WriteFBC(w io.Writer, images map[string]string) error {
	subset := p.FBC()
	if subset == nil {
		return nil
	}
	icon, err := p.Icon()
	if err != nil {
		return fmt.Errorf("package %s: %w", p.Name, err)
	}
	lines := json.NewEncoder(w)
	lines.SetEscapeHTML(false)
	summary := p.Channel(p.DefaultChannel).Head().Bundle.Summary
	if err := lines.Encode(fbcPackage{"olm.package", p.Name, p.DefaultChannel, icon, summary}); err != nil {
		return err
	}
	for _, channel := range subset.Channels {
		line := fbcChannel{Schema: "olm.channel", Name: channel.Name, Package: p.Name}
		for _, entry := range channel.Entries {
			line.Entries = append(line.Entries, fbcEntry{entry.Name, entry.Replaces, entry.Skips, validSkipRange(entry)})
		}
		if err := lines.Encode(line); err != nil {
			return err
		}
	}
	for _, bundle := range subset.Bundles {
		line := fbcBundle{Schema: "olm.bundle", Name: bundle.Name, Package: p.Name, Image: bundle.Image}
		if line.Image == "" {
			line.Image = images[bundle.Name]
		}
		if err := line.fill(bundle); err != nil {
			return fmt.Errorf("bundle %s: %w", bundle.Name, err)
		}
		if err := lines.Encode(line); err != nil {
			return err
		}
	}
	return nil
}

func (line *fbcBundle) fill(bundle *Bundle) error {
	csv, err := bundle.decodeCSV()
	if err != nil {
		return err
	}
	if line.Properties, err = bundle.Properties(); err != nil {
		return err
	}
	for i, p := range line.Properties {
		if p.Type == property.TypePackage && bundle.Release != releaseInFBC(line.Package, bundle) {
			line.Properties[i] = property.MustBuildPackage(line.Package, bundle.Version)
		}
	}
	line.RelatedImages = relatedImages(csv, line.Image)
	if line.Image != "" {
		if len(bundle.message.Manifests) > 0 {
			line.Properties = append(line.Properties, property.MustBuildCSVMetadata(csv))
		}
		return nil
	}
	manifests, err := bundle.Manifests()
	for _, object := range manifests {
		line.Properties = append(line.Properties, property.MustBuildBundleObject(object))
	}
	return err
}

// relatedImages lists what a mirror must copy. The compiler has reported each reference that does not parse.
func relatedImages(csv v1alpha1.ClusterServiceVersion, bundleImage string) []v1alpha1.RelatedImage {
	all := manifest.Images(&csv.Spec)
	if !slices.ContainsFunc(csv.Spec.RelatedImages, func(related v1alpha1.RelatedImage) bool { return related.Image == bundleImage }) {
		all = slices.Insert(all, len(csv.Spec.RelatedImages), manifest.Image{RelatedImage: v1alpha1.RelatedImage{Image: bundleImage}})
	}
	var related []v1alpha1.RelatedImage
	for _, image := range all {
		if image.Valid() {
			related = append(related, image.RelatedImage)
		}
	}
	return related
}
