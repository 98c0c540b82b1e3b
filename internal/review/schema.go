package review

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/utils/ptr"

	"catalogsync/internal/redact"
)

// schemaWalk finds what one version of a CRD accepted or kept, and no longer does.
// crdify cannot say this: it also refuses a wider type, a new default and every change that it does not know.
type schemaWalk struct {
	*breaks
	// version names the CRD and its version.
	version string
}

func (w schemaWalk) at(path string) string {
	return cmp.Or(strings.TrimPrefix(path, "."), "the top level") + " in " + w.version
}

func (w schemaWalk) compare(path string, before, after *schema) {
	path = clip(path)
	was, is := typeOf(before), typeOf(after)
	if was != anyType && !accepts(is, was) {
		w.retyped = append(w.retyped, fmt.Sprintf("%s, from %s to %s", w.at(path), was, is))
		return
	}
	limits := newLimits(before, after)
	if was == anyType && is != anyType && keepsUnknown(before) && path != "" {
		limits = append(limits, "must be of type "+is)
	}
	if len(limits) > 0 {
		w.narrowed = append(w.narrowed, w.at(path)+" "+strings.Join(limits, ", and "))
	}
	if before.Items != nil && before.Items.Schema != nil && after.Items != nil && after.Items.Schema != nil {
		w.compare(path+"[]", before.Items.Schema, after.Items.Schema)
	}
	w.compareFields(path, before, after)
}

func (w schemaWalk) compareFields(path string, before, after *schema) {
	values := valuesOf(after)
	isPlainMap := values != nil && len(before.Properties) > 0 && len(values.Properties) == 0 && len(newLimits(&schema{}, values)) == 0
	for _, name := range slices.Sorted(maps.Keys(before.Properties)) {
		old := before.Properties[name]
		field := path + "." + name
		next, isKept := after.Properties[name]
		isBuiltIn := (path == "" || after.XEmbeddedResource) && slices.Contains([]string{"apiVersion", "kind", "metadata"}, name)
		switch {
		case isKept:
			w.compare(field, &old, &next)
		case isPlainMap && accepts(typeOf(values), typeOf(&old)) && (old.Items == nil && old.Type != "object" || keepsUnknown(values)):
		case values != nil:
			w.retyped = append(w.retyped, w.at(field)+", from a field to a value in a map")
		case !isBuiltIn && !keepsUnknown(after):
			w.dropped = append(w.dropped, w.at(field))
		}
	}
	switch earlier := valuesOf(before); {
	case earlier != nil && values != nil:
		w.compare(path+".*", earlier, values)
	case values != nil && keepsUnknown(before):
		w.compare(path+".*", &schema{XPreserveUnknownFields: new(true)}, values)
	case (earlier != nil || keepsUnknown(before)) && !keepsUnknown(after) && typeOf(after) == "object":
		w.dropped = append(w.dropped, "fields that are not listed under "+w.at(path))
	}
}

// valuesOf returns the schema of a map's values, or nil.
func valuesOf(s *schema) *schema {
	if s.AdditionalProperties == nil {
		return nil
	}
	return s.AdditionalProperties.Schema
}

func keepsUnknown(s *schema) bool {
	return ptr.Deref(s.XPreserveUnknownFields, false) || s.AdditionalProperties != nil && s.AdditionalProperties.Allows && valuesOf(s) == nil
}

const (
	anyType     = "any"
	intOrString = "integer or string"
)

func typeOf(s *schema) string {
	if s.XIntOrString {
		return intOrString
	}
	return cmp.Or(clip(s.Type), anyType)
}

func accepts(wide, narrow string) bool {
	return wide == narrow || wide == anyType ||
		wide == "number" && narrow == "integer" ||
		wide == intOrString && (narrow == "integer" || narrow == "string")
}

// limits are the new conditions on one value, each in words that follow the value's name.
type limits []string

func (l *limits) addIf(isNew bool, format string, args ...any) {
	if isNew {
		*l = append(*l, fmt.Sprintf(format, args...))
	}
}

func newLimits(before, after *schema) limits {
	var l limits
	// The API server fills in a default before it checks, also when it reads a stored object.
	required := slices.DeleteFunc(without(after.Required, before.Required), func(name string) bool { return after.Properties[name].Default != nil })
	l.addIf(len(required) > 0, "must have %s", redact.FirstFew(required))

	was, is := enumOf(before), enumOf(after)
	removed := without(was, is)
	l.addIf(len(is) > 0 && len(was) == 0, "must be one of %s", redact.FirstFew(is))
	l.addIf(len(is) > 0 && len(removed) > 0, "may no longer be %s", redact.FirstFew(removed))

	l.addBounds(before, after)
	l.addIf(after.Pattern != "" && after.Pattern != before.Pattern, "must match %s", clip(after.Pattern))
	l.addIf(after.Format != before.Format && after.Type == "string" && isChecked(after.Format), "must have the format %s", after.Format)
	l.addIf(before.Nullable && !after.Nullable, "may no longer be null")

	listType := ptr.Deref(after.XListType, "")
	wasSet := before.UniqueItems || ptr.Deref(before.XListType, "atomic") != "atomic"
	l.addIf(!wasSet && (listType == "set" || after.UniqueItems), "may not repeat an item")
	lostKeys := len(before.XListMapKeys) == 0 || len(without(before.XListMapKeys, after.XListMapKeys)) > 0
	l.addIf(listType == "map" && lostKeys, "may not repeat a %s", redact.FirstFew(after.XListMapKeys))

	for _, rule := range without(rulesOf(after), rulesOf(before)) {
		l.addIf(!needsNewField(rule, before, after), "must pass the rule %s", clip(rule))
	}
	l.addIf(hasNewAlternatives(before, after), "has a new allOf, anyOf, oneOf or not, which may allow less")
	return l
}

func (l *limits) addBounds(before, after *schema) {
	l.addIf(raises(before.Minimum, after.Minimum), "must be at least %v", ptr.Deref(after.Minimum, 0))
	l.addIf(lowers(before.Maximum, after.Maximum), "must be at most %v", ptr.Deref(after.Maximum, 0))
	l.addIf(after.ExclusiveMinimum && !before.ExclusiveMinimum && ptr.Equal(before.Minimum, after.Minimum), "must be above its minimum")
	l.addIf(after.ExclusiveMaximum && !before.ExclusiveMaximum && ptr.Equal(before.Maximum, after.Maximum), "must be below its maximum")
	l.addIf(after.MultipleOf != nil && !ptr.Equal(before.MultipleOf, after.MultipleOf), "must be a multiple of %v", ptr.Deref(after.MultipleOf, 0))
	for _, size := range []struct {
		unit                           string
		oldMin, newMin, oldMax, newMax *int64
	}{
		{"characters", before.MinLength, after.MinLength, before.MaxLength, after.MaxLength},
		{"items", before.MinItems, after.MinItems, before.MaxItems, after.MaxItems},
		{"keys", before.MinProperties, after.MinProperties, before.MaxProperties, after.MaxProperties},
	} {
		least := ptr.Deref(size.newMin, 0)
		isRaised := least > ptr.Deref(size.oldMin, 0)
		l.addIf(isRaised && least == 1, "may not be empty")
		l.addIf(isRaised && least > 1, "must have at least %d %s", least, size.unit)
		l.addIf(lowers(size.oldMax, size.newMax), "must have at most %d %s", ptr.Deref(size.newMax, 0), size.unit)
	}
}

func raises[T cmp.Ordered](before, after *T) bool {
	return after != nil && (before == nil || *after > *before)
}

func lowers[T cmp.Ordered](before, after *T) bool {
	return after != nil && (before == nil || *after < *before)
}

// isChecked reports whether the API server checks a format. It ignores those that it does not know, and any text is a password.
func isChecked(format string) bool {
	return format != "password" && strfmt.Default.ContainsName(format)
}

func enumOf(s *schema) []string {
	var values []string
	for _, value := range s.Enum {
		values = append(values, string(value.Raw))
	}
	return values
}

func rulesOf(s *schema) []string {
	var rules []string
	for _, rule := range s.XValidations {
		rules = append(rules, strings.Join(strings.Fields(rule.Rule), " "))
	}
	return rules
}

var guardedRule = regexp.MustCompile(`^!has\(self\.([A-Za-z0-9]+)\) \|\| [^?]*$`)

// needsNewField reports whether a rule passes unless a field is set that no existing object can have.
func needsNewField(rule string, before, after *schema) bool {
	match := guardedRule.FindStringSubmatch(rule)
	if match == nil {
		return false
	}
	_, existed := before.Properties[match[1]]
	return !existed && !keepsUnknown(before) && valuesOf(before) == nil && after.Properties[match[1]].Default == nil
}

// hasNewAlternatives compares these by their text, and knows only that one more of anyOf, or one less of allOf, allows more.
func hasNewAlternatives(before, after *schema) bool {
	texts := func(schemas []apiextensionsv1.JSONSchemaProps) []string {
		var all []string
		for _, s := range schemas {
			all = append(all, string(canonical(s)))
		}
		return all
	}
	// An anyOf beside x-kubernetes-int-or-string only says the same again.
	hasAnyOf := len(after.AnyOf) > 0 && (!after.XIntOrString || !slices.Equal(texts(after.AnyOf), []string{`{"type":"integer"}`, `{"type":"string"}`}))
	return hasAnyOf && (len(before.AnyOf) == 0 || len(without(texts(before.AnyOf), texts(after.AnyOf))) > 0) ||
		len(after.AllOf) > 0 && len(without(texts(after.AllOf), texts(before.AllOf))) > 0 ||
		len(after.OneOf) > 0 && !slices.Equal(sorted(texts(before.OneOf)), sorted(texts(after.OneOf))) ||
		after.Not != nil && string(canonical(before.Not)) != string(canonical(after.Not))
}
