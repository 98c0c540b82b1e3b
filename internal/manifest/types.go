package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"strings"
	"sync"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// Mismatch is a value that Kubernetes could not decode into its field.
type Mismatch struct{ key, problem string }

func (m *Mismatch) String() string { return strings.TrimPrefix(m.key, ".") + " " + m.problem }

// CheckTypes returns a value that does not fit a Kubernetes type, or nil. It only walks the tree and builds nothing.
// Decoding would do the same job, but reads a CRD's nested schemas again at each level, and CRDs are most of a catalog.
func CheckTypes(value any, want reflect.Type) *Mismatch {
	if value == nil {
		return nil
	}
	if want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	switch want.Kind() {
	case reflect.String:
		return expect(is[string](value), "text in quotes")
	case reflect.Bool:
		return expect(is[bool](value), "true or false")
	case reflect.Float64:
		return expect(IsNumber(value), "a number")
	case reflect.Int, reflect.Int32, reflect.Int64:
		number, isFloat := value.(float64)
		isWhole := isFloat && number == math.Trunc(number) && math.Abs(number) < math.MaxInt64
		return expect(is[int](value) || is[int64](value) || isWhole, "a whole number")
	case reflect.Slice:
		if want.Elem().Kind() == reflect.Uint8 {
			return checkByDecoding(value, want)
		}
		return checkItems(value, want.Elem())
	case reflect.Map:
		return checkKeys(value, func(string) reflect.Type { return want.Elem() })
	case reflect.Struct:
		return checkStruct(value, want)
	default:
		return nil
	}
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

// IsNumber reports whether a value of an Object is one.
func IsNumber(value any) bool {
	return is[int](value) || is[int64](value) || is[uint64](value) || is[float64](value)
}

func expect(fits bool, want string) *Mismatch {
	if fits {
		return nil
	}
	return &Mismatch{problem: "must be " + want}
}

func checkStruct(value any, want reflect.Type) *Mismatch {
	schema := reflect.TypeFor[apiextensions.JSONSchemaProps]()
	switch want {
	case reflect.TypeFor[apiextensions.JSON]():
		return nil
	case reflect.TypeFor[apiextensions.JSONSchemaPropsOrArray](), reflect.TypeFor[apiextensions.JSONSchemaPropsOrStringArray]():
		// Kubernetes decodes a scalar here as nothing, and the API server allows no list.
		if !is[Object](value) {
			return nil
		}
		want = schema
	case reflect.TypeFor[apiextensions.JSONSchemaPropsOrBool]():
		if is[bool](value) {
			return nil
		}
		want = schema
	}
	fields := fieldsOf(want)
	if fields == nil {
		return checkByDecoding(value, want)
	}
	return checkKeys(value, func(key string) reflect.Type { return fields[key] })
}

func checkItems(value any, want reflect.Type) *Mismatch {
	items, isList := value.([]any)
	for i, item := range items {
		if found := CheckTypes(item, want); found != nil {
			found.key = fmt.Sprintf("[%d]%s", i, found.key)
			return found
		}
	}
	return expect(isList, "a list")
}

// checkKeys returns the mismatch whose key is first in the alphabet, so that a finding is the same each time.
func checkKeys(value any, typeOf func(key string) reflect.Type) *Mismatch {
	object, isObject := value.(Object)
	first := expect(isObject, "a mapping")
	for key, each := range object {
		want := typeOf(key)
		if want == nil {
			continue
		}
		if found := CheckTypes(each, want); found != nil {
			found.key = "." + key + found.key
			if first == nil || found.key < first.key {
				first = found
			}
		}
	}
	return first
}

// checkByDecoding is for the small types that have a syntax of their own, such as times and base64.
func checkByDecoding(value any, want reflect.Type) *Mismatch {
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, reflect.New(want).Interface())
	}
	if err != nil {
		return &Mismatch{problem: "does not parse: " + err.Error()}
	}
	return nil
}

type fieldTypes map[string]reflect.Type

var knownFields sync.Map

// fieldsOf returns a struct's fields by their JSON keys, or nil if the struct decodes itself.
func fieldsOf(of reflect.Type) fieldTypes {
	known, _ := knownFields.Load(of)
	if fields, found := known.(fieldTypes); found {
		return fields
	}
	var fields fieldTypes
	if !reflect.PointerTo(of).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		fields = fieldTypes{}
		for field := range of.Fields() {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
				fields[key] = field.Type
			} else if field.Anonymous {
				maps.Copy(fields, fieldsOf(field.Type))
			}
		}
	}
	knownFields.Store(of, fields)
	return fields
}
