// Package compat holds the code to what each release promised: its commands, config keys, routes and metrics.
//
// Each folder of testdata lists the facts of one release, one to a line. Every line must stay true, and new facts are free.
// Never change a folder. At a release, add one with
//
//	go test ./test/compat -record NAME
package compat

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	h "catalogsync/test/harness"
)

var record = flag.String("record", "", "record the checkout as the release of this `name`")

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }

// released returns the facts in one file, by release.
func released(t *testing.T, file string) map[string][]string {
	t.Helper()
	releases, err := os.ReadDir("testdata")
	h.Check(t, err)
	facts := map[string][]string{}
	for _, release := range releases {
		if release.Name() != *record {
			data, err := os.ReadFile(filepath.Join("testdata", release.Name(), file))
			h.Check(t, err)
			facts[release.Name()] = strings.Split(strings.TrimSpace(string(data)), "\n")
		}
	}
	if len(facts) == 0 && *record == "" {
		t.Fatal("testdata has no release")
	}
	return facts
}

// hold fails the test for each released fact that is not among the current ones. A fact is written as "subject: statement".
func hold(t *testing.T, file string, current []string) {
	t.Helper()
	current = slices.Compact(slices.Sorted(slices.Values(current)))
	for release, facts := range released(t, file) {
		for _, fact := range facts {
			if _, holds := slices.BinarySearch(current, fact); !holds {
				subject, _, _ := strings.Cut(fact, ": ")
				now := slices.DeleteFunc(slices.Clone(current), func(other string) bool { return !strings.HasPrefix(other, subject+": ") })
				t.Errorf("release %s has %q, and now there is %q", release, fact, now)
			}
		}
	}
	if *record == "" || t.Failed() {
		return
	}
	path := filepath.Join("testdata", *record, file)
	if _, err := os.Stat(path); err == nil {
		t.Fatalf("%s is recorded already", path)
	}
	h.WriteFile(t, path, strings.Join(current, "\n")+"\n")
}
