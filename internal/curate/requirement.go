package curate

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/constraints"
	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/catalog"
)

// requirement is a property that asks for another bundle, as it is written.
type requirement struct{ kind, value string }

// need is a requirement, parsed. As in OLM v0's resolver, one bundle must meet the whole of it, however it is compounded.
type need struct {
	words string
	metBy func(*candidate) bool
}

// candidate is a bundle that may meet a need. Only labels and CEL rules make it read its properties from the store.
type candidate struct {
	pkg    string
	bundle *catalog.Bundle
	// readFailed means that the answer may be wrong.
	readFailed bool
}

func (c *candidate) properties() []property.Property {
	properties, err := c.bundle.Properties()
	c.readFailed = c.readFailed || err != nil
	return properties
}

func (r requirement) parse() (need, error) {
	switch value := []byte(r.value); r.kind {
	case property.TypeGVKRequired:
		var gvk catalog.GVK
		err := json.Unmarshal(value, &gvk)
		return needAPI(gvk), err
	case property.TypePackageRequired:
		var required property.PackageRequired
		if err := json.Unmarshal(value, &required); err != nil {
			return need{}, err
		}
		return needPackage(required.PackageName, required.VersionRange)
	case property.TypeConstraint:
		constraint, err := constraints.Parse(value)
		if err != nil {
			return need{}, err
		}
		return needConstraint(constraint)
	default:
		var required labelValue
		err := json.Unmarshal(value, &required)
		return needLabel(required), err
	}
}

func needAPI(gvk catalog.GVK) need {
	return need{fmt.Sprintf("the API %s/%s %s", gvk.Group, gvk.Version, gvk.Kind), func(c *candidate) bool { return slices.Contains(c.bundle.Provides, gvk) }}
}

func needPackage(name, versions string) (need, error) {
	inRange, err := semver.ParseRange(versions)
	return need{fmt.Sprintf("package %s %s", name, versions), func(c *candidate) bool {
		if c.pkg != name {
			return false
		}
		version, err := semver.ParseTolerant(c.bundle.Version)
		return err == nil && inRange(version)
	}}, err
}

// labelValue is the value of olm.label and of olm.label.required.
type labelValue struct{ Label string }

func needLabel(required labelValue) need {
	return need{fmt.Sprintf("the label %q", required.Label), func(c *candidate) bool {
		return slices.ContainsFunc(c.properties(), func(p property.Property) bool {
			var has labelValue
			return p.Type == "olm.label" && json.Unmarshal(p.Value, &has) == nil && has == required
		})
	}}
}

// needConstraint looks at the same field as OLM does, which is the first of these that is set.
func needConstraint(constraint constraints.Constraint) (need, error) {
	switch {
	case constraint.GVK != nil:
		return needAPI(catalog.GVK{Group: constraint.GVK.Group, Version: constraint.GVK.Version, Kind: constraint.GVK.Kind}), nil
	case constraint.Package != nil:
		return needPackage(constraint.Package.PackageName, constraint.Package.VersionRange)
	case constraint.All != nil:
		return needCompound("all", constraint.All, false, false)
	case constraint.Any != nil:
		return needCompound("any", constraint.Any, true, true)
	case constraint.Not != nil:
		return needCompound("none", constraint.Not, true, false)
	case constraint.Cel != nil:
		return needRule(constraint.Cel.Rule)
	}
	return need{}, errors.New("the constraint is empty")
}

// needCompound is settled as outcome by the first part whose answer is decisive, and the other way if there is none.
func needCompound(quantity string, compound *constraints.CompoundConstraint, decisive, outcome bool) (need, error) {
	var parts []need
	var words []string
	for _, constraint := range compound.Constraints {
		part, err := needConstraint(constraint)
		if err != nil {
			return need{}, err
		}
		parts, words = append(parts, part), append(words, part.words)
	}
	return need{fmt.Sprintf("%s of (%s)", quantity, strings.Join(words, "; ")), func(c *candidate) bool {
		return slices.ContainsFunc(parts, func(part need) bool { return part.metBy(c) == decisive }) == outcome
	}}, nil
}

var celEnvironment = sync.OnceValue(constraints.NewCelEnvironment)

func needRule(rule string) (need, error) {
	program, err := celEnvironment().Validate(rule)
	return need{fmt.Sprintf("a bundle for which `%s` holds", rule), func(c *candidate) bool {
		properties := []map[string]any{}
		for _, p := range c.properties() {
			var value any
			if json.Unmarshal(p.Value, &value) == nil {
				properties = append(properties, map[string]any{"type": p.Type, "value": value})
			}
		}
		holds, err := program.Evaluate(map[string]any{constraints.PropertiesKey: properties})
		return err == nil && holds
	}}, err
}
