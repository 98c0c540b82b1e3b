package fbc

import (
	"errors"
	"fmt"
	"reflect"

	"catalogsync/internal/manifest"

	jsonv2 "github.com/go-json-experiment/json"
)

// opm reads JSON with encoding/json.
var (
	lenient = manifest.AsEncodingJSON
	strict  = jsonv2.JoinOptions(lenient, jsonv2.RejectUnknownMembers(true))
)

// Decode decodes a blob or a part of one. Its error speaks of the blob, and not of Go's types.
func Decode(data []byte, into any) error { return explain(jsonv2.Unmarshal(data, into, lenient)) }

// Encode gives the bytes that encoding/json would.
func Encode(value any) ([]byte, error) { return jsonv2.Marshal(value, lenient) }

// DecodeAll is Decode that also returns the path of the first key that has no place in into, or "".
func DecodeAll(data []byte, into any) (unknownKey string, err error) {
	err = jsonv2.Unmarshal(data, into, strict)
	if wrong, ok := errors.AsType[*jsonv2.SemanticError](err); ok && errors.Is(err, jsonv2.ErrUnknownName) {
		return string(wrong.JSONPointer), Decode(data, into)
	}
	return "", explain(err)
}

func explain(err error) error {
	wrong, ok := errors.AsType[*jsonv2.SemanticError](err)
	if !ok || wrong.GoType == nil {
		return err
	}
	where := "the value"
	if wrong.JSONPointer != "" {
		where = string(wrong.JSONPointer)
	}
	if wrong.Err != nil {
		return fmt.Errorf("%s is malformed: %w", where, wrong.Err)
	}
	want := manifest.KindInWords(wrong.GoType.Kind())
	if wrong.GoType == reflect.TypeFor[[]byte]() {
		want = manifest.KindInWords(reflect.String)
	}
	return fmt.Errorf("%s has the wrong type: it must be %s", where, want)
}
