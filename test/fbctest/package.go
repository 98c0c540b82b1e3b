// Package fbctest writes file-based catalogs and index images. It uses none of the product's own FBC code,
// so that a test does not compare that code with itself.
package fbctest

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/operator-framework/operator-registry/alpha/property"
	"sigs.k8s.io/yaml"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
)

// The schemas that opm knows.
const (
	SchemaPackage      = "olm.package"
	SchemaChannel      = "olm.channel"
	SchemaBundle       = "olm.bundle"
	SchemaDeprecations = "olm.deprecations"
)

// Package is all the blobs of one package. Nothing checks it, so a test can make it as wrong as it likes.
type Package struct {
	Name           string              `json:"name"`
	DefaultChannel string              `json:"defaultChannel"`
	Description    string              `json:"description,omitempty"`
	Icon           *Icon               `json:"icon,omitempty"`
	Properties     []property.Property `json:"properties,omitempty"`

	Channels     []Channel     `json:"-"`
	Bundles      []Bundle      `json:"-"`
	Deprecations []Deprecation `json:"-"`
	// Others are further blobs, as JSON.
	Others []string `json:"-"`
}

// Icon is a package's picture.
type Icon struct {
	Data      []byte `json:"base64data"`
	MediaType string `json:"mediatype"`
}

// Channel is an olm.channel.
type Channel struct {
	Name       string              `json:"name"`
	Entries    []Entry             `json:"entries"`
	Properties []property.Property `json:"properties,omitempty"`
}

// Entry is a bundle's place in a channel.
type Entry struct {
	Name      string   `json:"name"`
	Replaces  string   `json:"replaces,omitempty"`
	Skips     []string `json:"skips,omitempty"`
	SkipRange string   `json:"skipRange,omitempty"`
}

// Bundle is an olm.bundle.
type Bundle struct {
	Name          string              `json:"name"`
	Image         string              `json:"image"`
	Properties    []property.Property `json:"properties"`
	RelatedImages []RelatedImage      `json:"relatedImages,omitempty"`
}

// RelatedImage is an image that a bundle needs.
type RelatedImage struct {
	Name  string `json:"name"`
	Image string `json:"image"`
}

// Deprecation is an entry of olm.deprecations.
type Deprecation struct {
	Reference Reference `json:"reference"`
	Message   string    `json:"message"`
}

// Reference names what is deprecated.
type Reference struct {
	Schema string `json:"schema"`
	Name   string `json:"name,omitempty"`
}

// New returns a package with one channel, stable, in which each version replaces the one before.
// Its bundles have an image and no manifests, and provide the API NAME.example.com/v1 Widget.
func New(name string, versions ...string) *Package {
	p := &Package{Name: name, DefaultChannel: "stable", Channels: []Channel{{Name: "stable"}}}
	previous := ""
	for _, version := range versions {
		p.Bundles = append(p.Bundles, Bundle{
			Name: p.CSV(version), Image: "registry.example.com/bundles/" + name + ":v" + strings.ReplaceAll(version, "+", "_"),
			Properties: []property.Property{property.MustBuildGVK(name+".example.com", "v1", "Widget"), property.MustBuildPackage(name, version)},
		})
		p.Channels[0].Entries = append(p.Channels[0].Entries, Entry{Name: p.CSV(version), Replaces: previous})
		previous = p.CSV(version)
	}
	return p
}

// Inline is New with the manifests of a sample operator in place of each image, which OLM can install with no kubelet.
func Inline(name string, versions ...string) *Package {
	p := New(name, versions...)
	for i, version := range versions {
		p.Bundles[i].Image = ""
		// The CRD comes first, as in what opm renders.
		for _, file := range slices.Backward(sample.Operator{Name: name}.Bundle(sample.Version{Version: version}, "stable")) {
			if strings.HasPrefix(file.Path, "manifests/") {
				p.Bundles[i].Properties = append(p.Bundles[i].Properties, property.MustBuildBundleObject(must(yaml.YAMLToJSON(file.Data))))
			}
		}
	}
	return p
}

// Property returns a property whose value is given as JSON.
func Property(kind, value string) property.Property {
	return property.Property{Type: kind, Value: json.RawMessage(value)}
}

// CSV returns the name of a version's bundle.
func (p *Package) CSV(version string) string { return p.Name + ".v" + version }

// Deprecate adds a deprecation of a channel, a bundle or, with no name, the package.
func (p *Package) Deprecate(schema, name, message string) *Package {
	p.Deprecations = append(p.Deprecations, Deprecation{Reference{schema, name}, message})
	return p
}

// Blobs returns each blob as JSON: the package, its channels, its bundles, its deprecations and the others.
func (p *Package) Blobs() []string {
	type header struct {
		Schema  string `json:"schema"`
		Package string `json:"package,omitempty"`
	}
	join := func(h header, body []byte) string {
		return strings.TrimSuffix(string(must(json.Marshal(h))), "}") + "," + string(body[1:])
	}
	blobs := []string{join(header{Schema: SchemaPackage}, must(json.Marshal(p)))}
	for _, channel := range p.Channels {
		blobs = append(blobs, join(header{SchemaChannel, p.Name}, must(json.Marshal(channel))))
	}
	for _, bundle := range p.Bundles {
		blobs = append(blobs, join(header{SchemaBundle, p.Name}, must(json.Marshal(bundle))))
	}
	if len(p.Deprecations) > 0 {
		blobs = append(blobs, join(header{SchemaDeprecations, p.Name}, must(json.Marshal(map[string][]Deprecation{"entries": p.Deprecations}))))
	}
	return append(blobs, p.Others...)
}

// File returns the package as NAME/catalog.json.
func (p *Package) File() archive.File { return JSON(p.Name+"/catalog.json", p.Blobs()...) }

// Files returns a catalog with a folder for each package.
func Files(packages ...*Package) []archive.File {
	files := make([]archive.File, len(packages))
	for i, p := range packages {
		files[i] = p.File()
	}
	return files
}

// JSON returns a file that holds the blobs as a stream.
func JSON(path string, blobs ...string) archive.File {
	return archive.File{Path: path, Data: []byte(strings.Join(blobs, "\n") + "\n")}
}

// YAML returns a file that holds the blobs, which are given as JSON, as documents.
func YAML(path string, blobs ...string) archive.File {
	file := archive.File{Path: path}
	for _, blob := range blobs {
		file.Data = slices.Concat(file.Data, []byte("---\n"), must(yaml.JSONToYAML([]byte(blob))))
	}
	return file
}

// must panics on what only a mistake in a test can cause.
func must(data []byte, err error) []byte {
	if err != nil {
		panic(err)
	}
	return data
}
