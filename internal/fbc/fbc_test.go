package fbc

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"catalogsync/internal/limit"
)

// read returns the JSON of a file's blobs, and the first error.
func read(file io.Reader, limits limit.Set) (blobs []string, err error) {
	err = Split(file, limits.FileSize, func(document Document) error {
		parsed, err := document.Parse(limits)
		for _, blob := range parsed {
			blobs = append(blobs, string(blob.JSON))
		}
		return err
	})
	return blobs, err
}

const twoDocuments = "schema: olm.package\nname: a\n---\nschema: x\nvalue: {b: 1, a: \"<\"}\n"

func TestEveryWayOfSavingGivesTheSameBlobs(t *testing.T) {
	first, second := `{"name":"a","schema":"olm.package"}`, `{"schema":"x","value":{"a":"<","b":1}}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(twoDocuments)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"YAML":                    twoDocuments,
		"markers and comments":    "# made by hand\n--- # first\n" + twoDocuments + "...\n---\n---",
		"CRLF":                    strings.ReplaceAll(twoDocuments, "\n", "\r\n"),
		"a byte-order mark":       "\uFEFF" + twoDocuments,
		"UTF-16":                  utf16,
		"JSON with no space":      first + second,
		"JSON with a mark":        "\uFEFF\n" + first + "\n" + second + "\n",
		"indented, unsorted JSON": "{\n \"schema\": \"olm.package\",\n \"name\": \"a\"\n}\n{\"value\": {\"b\": 1, \"a\": \"\\u003c\"}, \"schema\": \"x\"}",
		"JSON between markers":    first + "\n---\n" + second,
		"JSON on the marker":      "--- " + first + "\n--- " + second,
		"YAML in braces":          "{schema: olm.package, name: a}\n---\n" + second,
	} {
		blobs, err := read(iotest.OneByteReader(strings.NewReader(text)), limit.Default())
		if want := []string{first, second}; err != nil || !slices.Equal(blobs, want) {
			t.Errorf("%s gives %q and %v, want %q", name, blobs, err, want)
		}
	}
}

func TestAnErrorNamesItsLineInTheFile(t *testing.T) {
	const good = "{\"schema\":\"x\"}\n"
	limits := limit.Default()
	limits.FileSize = 200
	for text, want := range map[string]string{
		twoDocuments + "---\nschema: x\n\tname: b\n":           "line 8",
		twoDocuments + "---\nname: b\n":                        "line 6: it has no `schema`",
		twoDocuments + "---\nschema: olm.channel\nname: b\n":   "line 6: olm.channel \"b\" has no `package`",
		twoDocuments + "---\nschema: olm.package\nname: 12\n":  "`name` must be text in quotes, and is 12",
		"schema: olm.package\nname: _catalog\n":                "cannot be the name of a package",
		"Read me first.\n":                                     "line 1: it is no blob",
		good + good + "{\n\"schema\": \"x\",\n}":               "line 5: the JSON is malformed",
		good + "{\"schema\": \"olm.bun":                        "line 2: the JSON is malformed: unexpected EOF",
		good + good + "[]":                                     "line 3: it is no blob",
		good + "{\"a\":\"" + strings.Repeat("x", 300) + "\"}":  "one blob exceeds limits.fileSize",
		twoDocuments + "---\na: " + strings.Repeat("x", 1<<17): "line 6: one blob exceeds limits.fileSize",
	} {
		if _, err := read(strings.NewReader(text), limits); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100q gives %v, want %q", text, err, want)
		}
	}
}

func TestAFailureToReadIsNotTheEndOfTheFile(t *testing.T) {
	failure := errors.New("the disk failed")
	for _, text := range []string{twoDocuments, `{"schema":"x"}`, strings.Repeat(twoDocuments+"---\n", 2000), strings.Repeat(`{"schema":"x"}`, 9000)} {
		if _, err := read(io.MultiReader(strings.NewReader(text), iotest.ErrReader(failure)), limit.Default()); !errors.Is(err, failure) {
			t.Errorf("%.20q gives %v", text, err)
		}
	}
}

func TestTheLastOfARepeatedKeyCountsAndIsReported(t *testing.T) {
	for _, document := range []Document{
		{Text: []byte(`{"schema":"x","name":"a","name":"b"}`), Line: 1, IsJSON: true},
		{Text: []byte("schema: x\nname: a\nname: b\n"), Line: 1},
	} {
		blobs, err := document.Parse(limit.Default())
		if err != nil || len(blobs) != 1 || blobs[0].Name != "b" || !strings.Contains(blobs[0].Ambiguity, "name") {
			t.Errorf("%s gives %+v and %v", document.Text, blobs, err)
		}
	}
}

// What is stored of a file is read again from an export, and must then give the same blobs.
func FuzzSplit(f *testing.F) {
	f.Add([]byte(twoDocuments))
	f.Add([]byte(`{"schema":"olm.bundle","package":"a","name":"a.v1"} {"Schema":"x","n":1e3}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		blobs, err := read(bytes.NewReader(file), limit.Default())
		if err != nil {
			return
		}
		again, err := read(strings.NewReader(strings.Join(blobs, "\n")), limit.Default())
		if err != nil || len(again) != len(blobs) {
			t.Errorf("%q gives %q, and that gives %q and %v", file, blobs, again, err)
		}
	})
}
