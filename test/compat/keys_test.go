package compat

import (
	"reflect"
	"strings"
	"testing"

	"catalogsync/config"
)

func TestConfigKeys(t *testing.T) {
	hold(t, "keys.txt", keyFacts("", reflect.TypeFor[config.Config]()))
}

// keyFacts names each key under a path, with the Go field that it sets.
func keyFacts(path string, value reflect.Type) (facts []string) {
	switch value.Kind() {
	case reflect.Pointer:
		return keyFacts(path, value.Elem())
	case reflect.Slice:
		return keyFacts(path+"[]", value.Elem())
	case reflect.Struct:
		for field := range value.Fields() {
			if key := field.Tag.Get("mapstructure"); key != "" {
				key = strings.TrimPrefix(path+"."+key, ".")
				facts = append(append(facts, key+": sets "+field.Name), keyFacts(key, field.Type)...)
			}
		}
	default:
	}
	return facts
}
