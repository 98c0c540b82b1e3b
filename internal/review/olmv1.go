package review

import (
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/crdify/pkg/config"
	"sigs.k8s.io/crdify/pkg/runner"
	"sigs.k8s.io/crdify/pkg/validations"
	"sigs.k8s.io/crdify/pkg/validations/property"
)

// olmV1Settings are those with which operator-controller runs crdify before an upgrade.
var olmV1Settings = config.Config{
	Conversion:           config.ConversionPolicyIgnore,
	UnhandledEnforcement: config.EnforcementPolicyError,
	Validations: []config.ValidationConfig{
		{Name: "description", Enforcement: config.EnforcementPolicyNone},
		{Name: "enum", Enforcement: config.EnforcementPolicyError, Configuration: map[string]any{"additionPolicy": property.AdditionPolicyAllow}},
	},
}

// maxCrdifySteps is a few seconds of work.
const maxCrdifySteps = 3_000_000

// olmV1Check collects what OLM v1 would refuse in the CRDs of one upgrade.
type olmV1Check struct {
	left              budget
	refusals, skipped []string
}

func newOLMv1Check() *olmV1Check { return &olmV1Check{left: maxCrdifySteps} }

// run uses up the CRDs that it is given.
func (c *olmV1Check) run(before, after *definition) {
	name := clip(after.Name)
	dropUnchanged(before, after)
	crdify, err := runner.New(&olmV1Settings, runner.DefaultRegistry())
	if err != nil || !c.affords(before) || !c.affords(after) {
		c.skipped = append(c.skipped, name)
		return
	}
	results := crdify.Run(before, after)
	// Only the names of the checks are taken, since the texts of their errors differ from run to run.
	failed := failedChecks(results.CRDValidation)
	for _, version := range slices.Concat(results.SameVersionValidation, results.ServedVersionValidation) {
		for _, each := range version.PropertyComparisons {
			failed = append(failed, failedChecks(each.ComparisonResults)...)
		}
	}
	if len(failed) > 0 {
		c.refusals = append(c.refusals, name+" ("+strings.Join(sorted(failed), ", ")+")")
	}
}

func failedChecks(results []validations.ComparisonResult) []string {
	var names []string
	for _, result := range results {
		if len(result.Errors) > 0 {
			names = append(names, result.Name)
		}
	}
	return names
}

// affords weighs a field by the length of its path, since crdify copies it once for each level above it.
func (c *olmV1Check) affords(crd *definition) bool {
	const stepsOfField = 100
	rounds := len(crd.Spec.Versions)
	if hasConversionWebhook(crd) {
		rounds = 1
	}
	root := field.NewPath("^")
	for _, version := range crd.Spec.Versions {
		isTooLarge := validations.SchemaHas(version.Schema.OpenAPIV3Schema, root, root, nil, func(s *schema, _, path *field.Path, _ []*schema) bool {
			size := 1 + (len(s.Enum)+len(s.Required)+len(s.XValidations))/16
			return !c.left.spend(rounds * size * (stepsOfField + len(path.String())))
		})
		if isTooLarge {
			return false
		}
	}
	return true
}

func hasConversionWebhook(crd *definition) bool {
	return crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}

// dropUnchanged takes the fields that cannot matter to crdify out of two CRDs. They are most of a large one, and would cost seconds.
func dropUnchanged(before, after *definition) {
	var schemas []*schema
	for _, version := range slices.Concat(before.Spec.Versions, after.Spec.Versions) {
		schemas = append(schemas, version.Schema.OpenAPIV3Schema)
	}
	offset := len(before.Spec.Versions)
	var pairs [][2]int
	for i, version := range after.Spec.Versions {
		old := indexOfVersion(before, version.Name)
		if old >= 0 {
			pairs = append(pairs, [2]int{old, offset + i})
		}
		wasServed := old >= 0 && before.Spec.Versions[old].Served && !hasConversionWebhook(before)
		if !version.Served || wasServed || hasConversionWebhook(after) {
			continue
		}
		// Without a conversion webhook, a version that is newly served must agree with all the others.
		for j, other := range after.Spec.Versions {
			if other.Served {
				pairs = append(pairs, [2]int{offset + i, offset + j})
			}
		}
	}
	dropEqualFields(schemas, pairs)
}

// dropEqualFields is given the same place in several schemas, with nil for those that lack it. It reports whether each pair is equal there.
func dropEqualFields(schemas []*schema, pairs [][2]int) bool {
	names := map[string]bool{}
	items := make([]*schema, len(schemas))
	for i, s := range schemas {
		if s == nil {
			continue
		}
		s.Description = ""
		for name := range s.Properties {
			names[name] = true
		}
		if s.Items != nil {
			items[i] = s.Items.Schema
		}
	}
	isEqual := true
	if slices.ContainsFunc(items, func(s *schema) bool { return s != nil }) {
		isEqual = dropEqualFields(items, pairs)
	}
	for name := range names {
		isEqual = dropIfEqual(name, schemas, pairs) && isEqual
	}
	return isEqual && !slices.ContainsFunc(pairs, func(pair [2]int) bool {
		a, b := schemas[pair[0]], schemas[pair[1]]
		return a != b && !reflect.DeepEqual(a, b)
	})
}

func dropIfEqual(name string, parents []*schema, pairs [][2]int) bool {
	fields := make([]*schema, len(parents))
	for i, parent := range parents {
		if parent == nil {
			continue
		}
		if child, has := parent.Properties[name]; has {
			fields[i] = &child
		}
	}
	isEqual := dropEqualFields(fields, pairs)
	for i, child := range fields {
		switch {
		case child == nil:
		case isEqual:
			delete(parents[i].Properties, name)
		default:
			parents[i].Properties[name] = *child
		}
	}
	return isEqual
}
