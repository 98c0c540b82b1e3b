package publish

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/operator-framework/operator-registry/alpha/property"
	"go.yaml.in/yaml/v3"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/version"
)

// recipe is all that a bundle's image is built from.
type recipe struct {
	bundle *catalog.Bundle
	edges  bundleformat.Edges
	// skipRange is nil if the CSV keeps its own.
	skipRange *string
	labels    map[string]string
}

// sum is the same for recipes that give the same image. Another release of catalogsync may build another.
func (r recipe) sum() string {
	encoded, _ := json.Marshal([]any{version.String(), r.bundle.Digest(), r.edges, r.skipRange, r.labels}) // Strings cannot fail to encode.
	return fmt.Sprintf("%.12x", sha256.Sum256(encoded))
}

// build makes a registry+v1 image that carries the bundle's place in the served graph.
func (r recipe) build() (ociclient.Image, error) {
	manifests, err := r.bundle.Manifests()
	if err != nil {
		return ociclient.Image{}, err
	}
	csv, err := bundleformat.WithEdges(manifests[0], r.edges, r.skipRange)
	if err != nil {
		return ociclient.Image{}, err
	}
	files := []archive.File{{Path: "manifests/clusterserviceversion.json", Data: csv}}
	for i, manifest := range manifests[1:] {
		files = append(files, archive.File{Path: fmt.Sprintf("manifests/object-%03d.json", i+1), Data: manifest})
	}
	metadata, err := metadataFiles(r.bundle, r.labels, annotatedProperties(csv))
	if err != nil {
		return ociclient.Image{}, err
	}
	return ociclient.NewImage(append(files, metadata...), r.labels)
}

// recipeOf gives the CSV the edges of the default channel, if the bundle has any there. Those that differ go in an annotation.
func recipeOf(pkg *catalog.Package, bundle *catalog.Bundle) recipe {
	var channels []string
	var inCSV, none bundleformat.Edges
	byChannel := map[string]bundleformat.Edges{}
	for _, channel := range pkg.Channels {
		if entry := channel.Entry(bundle.Name); entry != nil {
			edges := bundleformat.Edges{Replaces: entry.Replaces, Skips: entry.Skips}
			channels = append(channels, channel.Name)
			byChannel[channel.Name] = edges
			if inCSV.Equal(none) || (channel.Name == pkg.DefaultChannel && !edges.Equal(none)) {
				inCSV = edges
			}
		}
	}
	labels := map[string]string{
		bundleformat.MediaType: "registry+v1", bundleformat.Manifests: "manifests/", bundleformat.Metadata: "metadata/",
		bundleformat.Package: pkg.Name, bundleformat.Channels: strings.Join(channels, ","), bundleformat.DefaultChannel: pkg.DefaultChannel,
	}
	maps.DeleteFunc(byChannel, func(_ string, edges bundleformat.Edges) bool { return edges.Equal(inCSV) })
	if len(byChannel) > 0 {
		others, _ := json.Marshal(byChannel) // Strings cannot fail to encode.
		labels[bundleformat.ChannelEdges] = string(others)
	}
	return recipe{bundle, inCSV, repairedRange(pkg, bundle, inCSV), labels}
}

// repairedRange returns the skipRange of a repaired entry that has the CSV's edges, or nil if the CSV keeps its own.
func repairedRange(pkg *catalog.Package, bundle *catalog.Bundle, inCSV bundleformat.Edges) *string {
	for _, channel := range slices.Concat([]catalog.Channel{*pkg.Channel(pkg.DefaultChannel)}, pkg.Channels) {
		entry := channel.Entry(bundle.Name)
		if entry != nil && entry.Repaired && inCSV.Equal(bundleformat.Edges{Replaces: entry.Replaces, Skips: entry.Skips}) {
			return &entry.SkipRange
		}
	}
	return nil
}

func metadataFiles(bundle *catalog.Bundle, labels map[string]string, inCSV []property.Property) ([]archive.File, error) {
	annotations, _ := yaml.Marshal(map[string]map[string]string{"annotations": labels}) // Strings cannot fail to encode.
	files := []archive.File{{Path: bundleformat.AnnotationsFile, Data: annotations}}
	properties, err := bundle.Properties()
	if err != nil {
		return nil, err
	}
	// Every reader works these out from the manifests.
	properties = slices.DeleteFunc(properties, func(p property.Property) bool {
		var gvk catalog.GVK
		isProvided := p.Type == property.TypeGVK && json.Unmarshal(p.Value, &gvk) == nil && slices.Contains(bundle.Provides, gvk)
		return isProvided || p.Type == property.TypePackage
	})
	// OLM v1 joins the file's properties to the CSV's, and drops no repeats.
	properties = slices.DeleteFunc(properties, func(p property.Property) bool {
		return slices.ContainsFunc(inCSV, func(other property.Property) bool { return repeats(p, other) })
	})
	if len(properties) == 0 {
		return files, nil
	}
	data, err := json.Marshal(map[string][]property.Property{"properties": properties})
	return append(files, archive.File{Path: "metadata/properties.yaml", Data: data}), err
}

// annotatedProperties returns those in the CSV's olm.properties. One that does not parse has none, and has its finding from the compiler.
func annotatedProperties(csv []byte) []property.Property {
	var annotated struct {
		Metadata struct {
			Annotations struct {
				Properties string `json:"olm.properties"`
			}
		}
	}
	var properties []property.Property
	if json.Unmarshal(csv, &annotated) != nil || json.Unmarshal([]byte(annotated.Metadata.Annotations.Properties), &properties) != nil {
		return nil
	}
	return properties
}

// repeats ignores how the values are spelled. OpenShift fails on a second olm.maxOpenShiftVersion, whatever its value.
func repeats(a, b property.Property) bool {
	if a.Type != b.Type {
		return false
	}
	var first, second any
	parsed := json.Unmarshal(a.Value, &first) == nil && json.Unmarshal(b.Value, &second) == nil
	return a.Type == bundleformat.MaxOpenShiftVersion || (parsed && reflect.DeepEqual(first, second))
}
