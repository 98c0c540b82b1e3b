package compile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/constraints"
	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/internal/finding"
	"catalogsync/internal/manifest"
)

const (
	typeLabel         = "olm.label"
	typeLabelRequired = "olm.label.required"
)

// requirementTypes are the properties that OLM's resolver must satisfy. It fails a whole resolution on a malformed one.
var requirementTypes = []string{property.TypeGVKRequired, property.TypePackageRequired, property.TypeConstraint, typeLabelRequired}

// declaration is one entry of a list of properties or dependencies.
type declaration struct {
	file, key  string
	dependency bool
	json       json.RawMessage
}

// annotatedProperties returns the entries of the CSV's olm.properties annotation. opm too ignores one that is no JSON list.
func (c *compiler) annotatedProperties(csv object) []declaration {
	text, present := csv.csv.annotations[propertiesAnnotation]
	var entries []json.RawMessage
	if err := json.Unmarshal([]byte(text), &entries); present && err != nil {
		c.AddAt(csv.file, finding.InvalidProperties, "the olm.properties annotation is ignored, since it is not a JSON list: %v", err)
	}
	declared := make([]declaration, len(entries))
	for i, entry := range entries {
		declared[i] = declaration{file: csv.file, key: fmt.Sprintf("olm.properties[%d]", i), json: entry}
	}
	return declared
}

// checkDeclarations returns the properties to serve. own is the olm.package property that the bundle gets in any case.
func (c *compiler) checkDeclarations(declared []declaration, own property.Package) []property.Property {
	var properties []property.Property
	for _, d := range declared {
		if p, served := c.checkDeclaration(d, own); served {
			properties = append(properties, p)
		}
	}
	return properties
}

func (c *compiler) checkDeclaration(d declaration, own property.Package) (p property.Property, served bool) {
	defer c.Enter(finding.Subject{File: d.file})()
	if err := json.Unmarshal(d.json, &p); err != nil || p.Type == "" {
		if d.dependency {
			c.AddAt(d.file, finding.InvalidDependency, "%s must be a mapping with `type` and `value`", d.key)
		} else {
			c.AddAt(d.file, finding.InvalidProperties, "%s is left out: it must be a mapping with `type` and `value`", d.key)
		}
		return p, false
	}
	if p.Value == nil {
		p.Value = json.RawMessage("null")
	}
	where := fmt.Sprintf("%s: %s (%s)", d.file, d.key, p.Type)
	var err error
	if d.dependency {
		p, err = c.asRequirement(where, p)
	} else if c.isDerived(where, p, own) {
		return p, false
	}
	if err == nil {
		p, err = c.checkProperty(where, p)
	}
	switch {
	case err == nil:
	case d.dependency || slices.Contains(requirementTypes, p.Type):
		c.Add(finding.InvalidDependency, "%s: %v", where, err)
	default:
		c.Add(finding.InvalidBundle, "%s: %v", where, err)
	}
	return p, err == nil
}

// isDerived reports whether the property is one that comes from the bundle's manifests, and so cannot be declared.
func (c *compiler) isDerived(where string, p property.Property, own property.Package) bool {
	switch p.Type {
	case property.TypePackage:
		var declared property.Package
		if json.Unmarshal(p.Value, &declared) != nil || declared != own {
			c.Add(finding.InvalidProperties, "%s is left out: the bundle is version %s of package %s; to need another package, use olm.package.required",
				where, own.Version, own.PackageName)
		}
		return true
	case property.TypeBundleObject, property.TypeCSVMetadata:
		// OLM copies properties into an annotation, which these would overflow.
		c.Add(finding.InvalidProperties, "%s is left out: it is made from the bundle's manifests", where)
		return true
	}
	return false
}

// asRequirement turns an entry of dependencies.yaml into the property that says the same.
func (c *compiler) asRequirement(where string, p property.Property) (property.Property, error) {
	switch p.Type {
	case property.TypeGVK:
		var gvk property.GVKRequired
		err := c.decodeValue(where, p, &gvk)
		return property.MustBuild(&gvk), err
	case property.TypePackage:
		var required struct {
			PackageName string `json:"packageName"`
			Version     string `json:"version"`
		}
		err := c.decodeValue(where, p, &required)
		return property.MustBuildPackageRequired(required.PackageName, required.Version), err
	case typeLabel:
		p.Type = typeLabelRequired
	}
	if !slices.Contains(requirementTypes, p.Type) {
		c.Add(finding.InvalidProperties,
			"%s is served as a plain property, as opm has it: OLM knows no dependency of this type, and installs the bundle without it", where)
	}
	return p, nil
}

// decodeValue reports a key that has no meaning, since the value is then built again without it.
func (c *compiler) decodeValue(where string, p property.Property, into any) error {
	if !bytes.HasPrefix(p.Value, []byte("{")) {
		return errors.New("its fields must be in a mapping under `value`")
	}
	if err := manifest.Decode(p.Value, into); err != nil {
		return err
	}
	strict := json.NewDecoder(bytes.NewReader(p.Value))
	strict.DisallowUnknownFields()
	if err := strict.Decode(into); err != nil {
		c.Add(finding.InvalidProperties, "%s has a key that OLM ignores: %v", where, err)
	}
	return nil
}

// checkProperty parses a value as opm and OLM's resolver do, and returns the property in its compact form.
func (c *compiler) checkProperty(where string, p property.Property) (property.Property, error) {
	var err error
	complete := true
	switch p.Type {
	case property.TypeGVK, property.TypeGVKRequired:
		var gvk property.GVK
		err = c.decodeValue(where, p, &gvk)
		complete = gvk.Kind != "" && gvk.Version != ""
		if p.Type == property.TypeGVK {
			p = property.MustBuild(&gvk)
		}
	case property.TypePackageRequired:
		var required property.PackageRequired
		if err = c.decodeValue(where, p, &required); err == nil {
			complete, err = required.PackageName != "", checkRange(required.PackageName, required.VersionRange)
		}
	case typeLabelRequired:
		var required struct{ Label string }
		err = c.decodeValue(where, p, &required)
		complete = required.Label != ""
	case property.TypeConstraint:
		var constraint constraints.Constraint
		if constraint, err = constraints.Parse(p.Value); err == nil {
			err = checkConstraints(constraint)
		}
	default:
		_, err = property.Parse([]property.Property{p})
	}
	if err != nil {
		return p, err
	}
	if !complete {
		c.Add(finding.InvalidProperties, "%s has an empty or missing field, so nothing matches it", where)
	}
	return property.MustBuild(&p), nil
}

func checkRange(pkg, versions string) error {
	if _, err := semver.ParseRange(versions); err != nil {
		return fmt.Errorf("the version range of package %q, %q, must be made of whole versions, as in >=1.2.0 <2.0.0: %w", pkg, versions, err)
	}
	return nil
}

var celEnvironment = sync.OnceValue(constraints.NewCelEnvironment)

// checkConstraints looks at the same field of each constraint as OLM does, which is the first of these that is set.
func checkConstraints(all ...constraints.Constraint) error {
	for _, constraint := range all {
		var err error
		switch {
		case constraint.GVK != nil:
		case constraint.Package != nil:
			err = checkRange(constraint.Package.PackageName, constraint.Package.VersionRange)
		case constraint.All != nil:
			err = checkConstraints(constraint.All.Constraints...)
		case constraint.Any != nil:
			err = checkConstraints(constraint.Any.Constraints...)
		case constraint.Not != nil:
			err = checkConstraints(constraint.Not.Constraints...)
		case constraint.Cel != nil:
			if _, err = celEnvironment().Validate(constraint.Cel.Rule); err != nil {
				err = fmt.Errorf("cel.rule: %w", err)
			}
		default:
			err = errors.New("a constraint needs one of gvk, package, cel, all, any and not")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
