package manifest_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/limit"
	"catalogsync/internal/manifest"
	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
)

// checkQuickPaths holds the quick parser and Encode against the libraries, and reports whether the quick parser read the data.
func checkQuickPaths(t testing.TB, name string, data []byte, limits limit.Set) bool {
	quick, whole := manifest.Parser{Limits: limits}, manifest.Parser{Limits: limits}
	got, ok := quick.ParseQuickly(data)
	if !ok {
		return false
	}
	want, err := whole.ParseWhole(data)
	if err != nil || len(got) != len(want) || quick.NotMappings != whole.NotMappings {
		t.Fatalf("%s: the quick parser has %d mappings and %d others, and the whole one %d and %d: %v", name, len(got), quick.NotMappings, len(want), whole.NotMappings, err)
	}
	for i := range want {
		var library bytes.Buffer
		encoder := json.NewEncoder(&library)
		encoder.SetEscapeHTML(false)
		wantErr := encoder.Encode(want[i].Object)
		encoded, err := manifest.Encode(got[i].Object)
		if !isSame(got[i].Object, want[i].Object) || len(want[i].RepeatedKeys) > 0 || fmt.Sprint(err) != fmt.Sprint(wantErr) || string(encoded) != strings.TrimSuffix(library.String(), "\n") {
			t.Fatalf("%s: got\n%.2000s (%v), want\n%.2000s (%v)", name, encoded, err, library.String(), wantErr)
		}
	}
	return true
}

// isSame is reflect.DeepEqual, but that a NaN equals itself.
func isSame(a, b any) bool {
	switch a := a.(type) {
	case manifest.Object:
		other, same := b.(manifest.Object)
		for key, value := range a {
			same = same && isSame(value, other[key])
		}
		return same && len(a) == len(other)
	case []any:
		other, same := b.([]any)
		for i, item := range a {
			same = same && i < len(other) && isSame(item, other[i])
		}
		return same && len(a) == len(other)
	}
	return a == b || fmt.Sprintf("%#v", a) == "NaN"
}

var ordinaryYAML = []string{
	"a: 1\nb:\n  - x\n  - y: 2.50\n    z: ~\nc:\n- - 010\n  - 0x1F\n-\n- no\n",
	"# top\n---\na: one\n  two\n\n  - three # note\nb: 'it''s\n\n  here'\n---\n- {a: [1, \"x\", {}], 'b':2,}\n- []\n",
	"a: |\n  x\n\n   y\n  \tz\n\nb: >-\n  one\n  two\n\n   three\n  four\n# c\nd: |+2\n    x\n\ne: >\n",
	"\"a b\": \"x\\\n  \\ y\\n\\u00e9\\x41 \n\n  z\"\r\nurl: http://x/#y\r\nwhen: 2001-01-01\r\n-k: -.5\r\n",
	"--- {\"a\":{\"b\":[1e3,null,true,\"é<\\\"\"]}}\n--- [\n  {a: b},\n  c d\n]\n",
}

func TestTheQuickParserReadsOrdinaryYAML(t *testing.T) {
	for _, text := range ordinaryYAML {
		if !checkQuickPaths(t, text, []byte(text), limit.Default()) {
			t.Errorf("it gives up on:\n%s", text)
		}
	}
}

func shallowLimits() limit.Set {
	limits := limit.Default()
	limits.YAMLDepth = 6
	return limits
}

func FuzzQuickParse(f *testing.F) {
	for _, text := range ordinaryYAML {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) { checkQuickPaths(t, fmt.Sprintf("%q", data), data, shallowLimits()) })
}

// Random bytes seldom make YAML, so this joins the pieces that YAML is made of.
func TestTheQuickParserAgreesOnRandomYAML(t *testing.T) {
	starts := []string{"a: ", "b: ", "c:", "d:", "- ", "- ", "-", "- e: ", "'f': ", "\"g\":", "", "", "---", "# ", "- - ", "h : "}
	pieces := []string{
		"x", "y z", "1", "-1", "1.0", "null", " ", " ", "|", ">", "|-", ">+", "|2", "'", "\"", "'q'", "\"q\"", "\\", "\\n", "#", " #", ":", ": ", "-", "- ", "?",
		"[", "]", "{", "}", ",", "[]", "{}", "k: v", "\t", "é", "...", "&a", "*a", "!", "<<", "%", "\r",
	}
	random, read, rounds := rand.New(rand.NewPCG(17, 17)), 0, 100_000
	if os.Getenv("CATALOGSYNC_SOAK") == "full" {
		rounds *= 200
	}
	for range rounds {
		var text strings.Builder
		for line := range 1 + random.IntN(6) {
			text.WriteString(strings.Repeat(" ", min(line, 1)*random.IntN(5)) + starts[random.IntN(len(starts))])
			for range random.IntN(4) {
				text.WriteString(pieces[random.IntN(len(pieces))])
			}
			text.WriteString(strings.Repeat("\n", (random.IntN(12)+9)/10))
		}
		if checkQuickPaths(t, fmt.Sprintf("%q", text.String()), []byte(text.String()), shallowLimits()) {
			read++
		}
	}
	if read < rounds/50 {
		t.Errorf("only %d of %d were read", read, rounds)
	}
}

func TestTheQuickParserAgreesOnTheCorpus(t *testing.T) {
	var all, quick int
	check := func(files ...archive.File) {
		for _, file := range files {
			if all += len(file.Data); checkQuickPaths(t, file.Path, file.Data, limit.Default()) {
				quick += len(file.Data)
			}
		}
	}
	for _, blob := range harness.CorpusBlobs(t, harness.Set2019) {
		files, err := archive.Unpack(blob, limit.Default())
		harness.Check(t, err)
		check(files...)
	}
	if os.Getenv("CATALOGSYNC_SOAK") == "full" {
		for _, blob := range harness.CorpusBlobs(t, harness.Set2020) {
			files, err := archive.Unpack(blob, limit.Default())
			harness.Check(t, err)
			check(files...)
		}
		check(fbctest.Corpus(t, fbctest.Catalog421)...)
		check(fbctest.Corpus(t, fbctest.Catalog416)...)
		seen := map[[sha256.Size]byte]bool{}
		harness.Check(t, filepath.WalkDir(harness.Operators2026(t), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(path)
			if sum := sha256.Sum256(data); !seen[sum] {
				seen[sum] = true
				check(archive.File{Path: path, Data: data})
			}
			return err
		}))
	}
	if t.Logf("the quick parser reads %d of %d bytes", quick, all); quick < all*8/10 {
		t.Error("that is too few to make a sync quick")
	}
}
