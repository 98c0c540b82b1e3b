package compile

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/operator-framework/operator-registry/alpha/property"
	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/proto"

	"catalogsync/internal/artifact"
	"catalogsync/internal/fbc"
)

// allProperties returns the declared properties with those that opm derives from a bundle's manifests.
func allProperties(pkg string, bundle artifact.Bundle, requires []property.GVK, declared []property.Property) []property.Property {
	properties := append(slices.Clone(declared), property.MustBuildPackageRelease(pkg, bundle.Version, bundle.Release))
	for _, gvk := range bundle.Provides {
		properties = append(properties, property.MustBuildGVK(gvk.Group, gvk.Version, gvk.Kind))
	}
	for _, gvk := range requires {
		properties = append(properties, property.MustBuildGVKRequired(gvk.Group, gvk.Version, gvk.Kind))
	}
	compare := func(a, b property.Property) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), bytes.Compare(a.Value, b.Value))
	}
	slices.SortFunc(properties, compare)
	return slices.CompactFunc(properties, func(a, b property.Property) bool { return compare(a, b) == 0 })
}

// headerOf returns the fields of an api.Bundle that hold in every channel, filled as opm fills them from exactly these properties.
func headerOf(bundle artifact.Bundle, properties []property.Property) (header *api.Bundle, encoded []byte, err error) {
	header = &api.Bundle{CsvName: bundle.Name, Version: bundle.Version, SkipRange: bundle.SkipRange, BundlePath: bundle.Image}
	for _, p := range properties {
		header.Properties = append(header.Properties, &api.Property{Type: p.Type, Value: string(p.Value)})
		switch gvk := new(api.GroupVersionKind); p.Type {
		case property.TypeGVK:
			err = fbc.Decode(p.Value, gvk)
			header.ProvidedApis = append(header.ProvidedApis, gvk)
		case property.TypeGVKRequired:
			err = fbc.Decode(p.Value, gvk)
			header.RequiredApis = append(header.RequiredApis, gvk)
			header.Dependencies = append(header.Dependencies, &api.Dependency{Type: property.TypeGVK, Value: string(p.Value)})
		case property.TypePackageRequired:
			var required property.PackageRequired
			err = fbc.Decode(p.Value, &required)
			value := property.MustBuildPackage(required.PackageName, required.VersionRange).Value
			header.Dependencies = append(header.Dependencies, &api.Dependency{Type: property.TypePackage, Value: string(value)})
		}
		if err != nil {
			return nil, nil, fmt.Errorf("property %q: %w", p.Type, err)
		}
	}
	encoded, err = proto.MarshalOptions{Deterministic: true}.Marshal(header)
	return header, encoded, err
}
