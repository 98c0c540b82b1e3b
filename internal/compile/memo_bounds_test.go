package compile

import (
	"fmt"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
	"catalogsync/internal/manifest"
)

func readThrough(memo *Memo, options Options, text string) []object {
	r := reader{new(finding.Report), manifest.Parser{Limits: options.Limits}, options.ConvertCRDs, memo}
	return r.readAll([]archive.File{{Path: "manifests/file.yaml", Data: []byte(text)}}).objects
}

func TestAMemoReusesOnlyWhatWouldBeReadTheSame(t *testing.T) {
	const role = "apiVersion: rbac.authorization.k8s.io/v1beta1\nkind: Role\nmetadata: {name: reader}\n"
	plain := Options{Limits: limit.Default()}
	converting, tighter := plain, plain
	converting.ConvertCRDs, tighter.Limits.YAMLDepth = true, 10
	for name, c := range map[string]struct {
		text   string
		second Options
		reused bool
	}{
		"the same options":  {role, plain, true},
		"with conversion":   {role, converting, false},
		"with other limits": {role, tighter, false},
		"with an alias":     {role + "a: &x [1]\nb: *x\n", plain, false},
	} {
		memo := NewMemo()
		first, second := readThrough(memo, plain, c.text), readThrough(memo, c.second, c.text)
		if reused := &first[0].Data[0] == &second[0].Data[0]; reused != c.reused {
			t.Errorf("%s: reused is %t", name, reused)
		}
	}
}

func TestAMemoStaysWithinItsBound(t *testing.T) {
	const files, size = 20, memoSize / 10
	memo := NewMemo()
	for i := range files {
		readThrough(memo, Options{Limits: limit.Default()}, fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c%d}\ndata: {a: %s}\n", i, strings.Repeat("x", size)))
	}
	if kept := memo.recent.Len(); kept != 9 || memo.size > memoSize {
		t.Errorf("it keeps %d files, in %d bytes", kept, memo.size)
	}
}
