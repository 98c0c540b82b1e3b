package fbc

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"catalogsync/internal/limit"
)

func TestSplittingGoesOnAfterABlobThatIsTooLarge(t *testing.T) {
	limits := limit.Default()
	limits.FileSize = 100
	want := []string{"a ", "b line 2: one blob exceeds limits.fileSize (100 B)", "c ", "line 6: it has no `schema`"}
	// A blob just past the limit is in the decoder's buffer whole, and a longer one is not.
	for _, repeats := range []int{10, 11, 50, 300, 30_000} {
		long := strings.Repeat(`}]{\"\\ `, repeats)
		for syntax, text := range map[string]string{
			"JSON": `{"schema":"x","package":"a"}` + "\n" +
				`{"text":"` + long + `",` + "\n" + `"nested":{"package":"z","list":["` + long + `"]},` + "\n" + `"schema":"x","package":"b"}` + "\n" +
				`{"schema":"x","package":"c"}` + "\n{}",
			"JSON with one long value": `{"schema":"x","package":"a"}` + "\n" +
				`{"schema":"x",` + "\n\n" + `"package":"b","text":"` + long + `"}` + "\n" + `{"schema":"x","package":"c"}` + "\n{}",
			"YAML": "--- {schema: x, package: a}\n--- # " + long + "\nschema: x\npackage: b\n--- {schema: x, package: c}\n--- {}",
		} {
			for _, file := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
				var got []string
				err := Split(file, limits.FileSize, func(document Document) error {
					blobs, err := document.Parse(limits)
					if err != nil {
						got = append(got, err.Error())
						return nil
					}
					got = append(got, fmt.Sprint(blobs[0].Package, " ", blobs[0].Refusal))
					return nil
				})
				if err != nil || !slices.Equal(got, want) {
					t.Errorf("%s with %d repeats gives %q and %v", syntax, repeats, got, err)
				}
			}
		}
	}
}

func TestABlobThatIsTooLargeAndNeverEndsIsAnError(t *testing.T) {
	limits := limit.Default()
	limits.FileSize = 100
	const good = `{"schema":"x"}`
	for _, text := range []string{`{"schema":"x","a":"`, `"`, " "} {
		_, err := read(strings.NewReader(good+text+strings.Repeat(" ", 1<<17)), limits)
		if !limit.IsExceeded(err) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
