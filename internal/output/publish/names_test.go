package publish

import (
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/catalog"
	h "catalogsync/test/harness"
)

func TestBundleTag(t *testing.T) {
	for _, c := range []struct{ version, release, want string }{
		{"1.0.0", "", "1.0.0"},
		{"1.0.0+build.5", "", "1.0.0_build.5"},
		{"1.0.0", "2", "1.0.0_2"},
		{"1.0.0+2", "2", "1.0.0_2"},
	} {
		h.Equal(t, "the tag of "+c.version, bundleTag(&catalog.Bundle{Version: c.version, Release: c.release}), c.want)
	}
	long := "1.0.0-" + strings.Repeat("x", 200)
	a, b := bundleTag(&catalog.Bundle{Version: long + "a"}), bundleTag(&catalog.Bundle{Version: long + "b"})
	if a == b || len(a) > 128 {
		t.Errorf("two long versions have the tags %s and %s", a, b)
	}
}

func TestTheFoldersOfABaseThatAreEmptied(t *testing.T) {
	for name, c := range map[string]struct {
		cmd  []string
		want []string
	}{
		"no cache":                {[]string{"serve", "/configs"}, nil},
		"a flag and its value":    {[]string{"--cache-dir", "/var/cache"}, []string{"/var/cache"}},
		"a shell's command line":  {[]string{"opm serve --cache-dir=/var/cache/"}, []string{"/var/cache"}},
		"a relative folder":       {[]string{"--cache-dir=cache"}, []string{"/work/cache"}},
		"one that goes anyway":    {[]string{"--cache-dir=/tmp/cache"}, nil},
		"the root":                {[]string{"--cache-dir=/"}, nil},
		"the folder that has opm": {[]string{"--cache-dir=/usr"}, nil},
	} {
		got := staleFolders(v1.Config{Cmd: c.cmd, WorkingDir: "/work"}, "/usr/bin/opm")
		h.Equal(t, name, got, append([]string{"/configs", "/tmp"}, c.want...))
	}
}
