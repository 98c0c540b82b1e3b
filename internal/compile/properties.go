package compile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/operator-registry/alpha/property"
	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/internal/artifact"
	"catalogsync/internal/compile/manifest"
)

// declaredProperties reads a bundle's dependencies.yaml or properties.yaml.
func declaredProperties(fields manifest.Object) ([]property.Property, error) {
	declared := manifest.Objects(fields, "properties")
	for _, dependency := range manifest.Objects(fields, "dependencies") {
		value := manifest.Field[manifest.Object](dependency, "value")
		switch dependency["type"] {
		case nil: // A Helm chart has `dependencies` too.
			continue
		case property.TypeGVK, "olm.label":
			dependency["type"] = manifest.Field[string](dependency, "type") + ".required"
		case property.TypePackage:
			dependency["type"] = property.TypePackageRequired
			dependency["value"] = manifest.Object{"packageName": value["packageName"], "versionRange": value["version"]}
		case property.TypeConstraint:
		default:
			return nil, fmt.Errorf("a dependency has the unknown type %v", dependency["type"])
		}
		declared = append(declared, dependency)
	}
	data, err := manifest.Encode(declared)
	if err != nil {
		return nil, err
	}
	return parseProperties(data)
}

// parseProperties checks a JSON list of properties. OLM fails a whole resolution on a malformed one.
func parseProperties(data []byte) ([]property.Property, error) {
	var properties []property.Property
	if err := manifest.Decode(data, &properties); err != nil {
		return nil, err
	}
	// The first is derived. The others would be copied into an annotation, which they would overflow.
	properties = slices.DeleteFunc(properties, func(p property.Property) bool {
		return p.Type == property.TypePackage || p.Type == property.TypeBundleObject || p.Type == property.TypeCSVMetadata
	})
	for i, p := range properties {
		if err := p.Validate(); err != nil {
			return nil, fmt.Errorf("property %q: %w", p.Type, err)
		}
		normal, err := property.Build(&p)
		if err != nil {
			return nil, err
		}
		properties[i] = *normal
	}
	parsed, err := property.Parse(properties)
	if err != nil {
		return nil, err
	}
	for _, required := range parsed.PackagesRequired {
		if _, err := semver.ParseRange(required.VersionRange); err != nil {
			return nil, fmt.Errorf("the version range of package %q: %w", required.PackageName, err)
		}
	}
	return properties, nil
}

// bundleHeader returns the fields of an api.Bundle that hold in every channel, filled as opm fills them.
func bundleHeader(pkg string, bundle artifact.Bundle, requires []property.GVK, declared []property.Property) (*api.Bundle, error) {
	properties := append(slices.Clone(declared), property.MustBuildPackage(pkg, bundle.Version))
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
	properties = slices.CompactFunc(properties, func(a, b property.Property) bool { return compare(a, b) == 0 })

	header := &api.Bundle{CsvName: bundle.Name, Version: bundle.Version, SkipRange: bundle.SkipRange, BundlePath: bundle.Image}
	for _, p := range properties {
		header.Properties = append(header.Properties, &api.Property{Type: p.Type, Value: string(p.Value)})
		var err error
		switch gvk := new(api.GroupVersionKind); p.Type {
		case property.TypeGVK:
			err = json.Unmarshal(p.Value, gvk)
			header.ProvidedApis = append(header.ProvidedApis, gvk)
		case property.TypeGVKRequired:
			err = json.Unmarshal(p.Value, gvk)
			header.RequiredApis = append(header.RequiredApis, gvk)
			header.Dependencies = append(header.Dependencies, &api.Dependency{Type: property.TypeGVK, Value: string(p.Value)})
		case property.TypePackageRequired:
			var required property.PackageRequired
			err = json.Unmarshal(p.Value, &required)
			value := property.MustBuildPackage(required.PackageName, required.VersionRange).Value
			header.Dependencies = append(header.Dependencies, &api.Dependency{Type: property.TypePackage, Value: string(value)})
		}
		if err != nil {
			return nil, fmt.Errorf("property %q: %w", p.Type, err)
		}
	}
	return header, nil
}
