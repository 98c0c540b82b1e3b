// Package rules tests, through the binary, what a derived catalog's rules, cluster versions and dependencies make of its sources.
package rules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }

// site is a daemon with the source `up`, and the catalog `prod` that is derived from it.
type site struct {
	*h.Daemon
	t      *testing.T
	source string
}

func configOf(source string, settings ...string) string {
	return "sources:\n" + source + "catalogs:\n  - name: prod\n    sources: [up]\n    " + strings.Join(settings, "\n    ") + "\n"
}

func serve(t *testing.T, source string, settings ...string) site {
	t.Helper()
	s := site{h.StartDaemon(t, configOf(source, settings...)), t, source}
	s.Settle("up")
	return s
}

func fbcSource(t *testing.T, packages ...*fbctest.Package) string {
	return fbctest.PathSource("up", h.WriteFiles(t, t.TempDir(), fbctest.Files(packages...)))
}

func folderSource(dir string) string { return ocitest.Entry("up", "type: directory", "path: "+dir) }

// writeBundle adds a bundle of the channel stable to a folder.
func writeBundle(t *testing.T, dir, name string, version sample.Version, extra ...archive.File) {
	h.WriteFiles(t, filepath.Join(dir, name, version.Version), append(sample.Operator{Name: name}.Bundle(version, "stable"), extra...))
}

func (s site) set(settings ...string) {
	s.t.Helper()
	s.Reload(configOf(s.source, settings...))
}

// entry writes what a client learns of an entry, as in `op/stable 1.2.0 replaces 1.1.0 skips 1.0.0 range <1.2.0`.
func entry(b *api.Bundle) string {
	short := func(names ...string) string {
		return strings.ReplaceAll(strings.Join(slices.Sorted(slices.Values(names)), ","), b.PackageName+".v", "")
	}
	text := b.PackageName + "/" + b.ChannelName + " " + short(b.CsvName)
	for _, part := range [][2]string{{" replaces ", short(b.Replaces)}, {" skips ", short(b.Skips...)}, {" range ", b.SkipRange}} {
		if part[1] != "" {
			text += part[0] + part[1]
		}
	}
	return text
}

func listed(client *h.Client, describe func(*api.Bundle) string) string {
	var lines []string
	for _, bundle := range client.Bundles() {
		lines = append(lines, describe(bundle))
	}
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), "\n")
}

func (s site) expectEntries(want ...string) {
	s.t.Helper()
	slices.Sort(want)
	h.Equal(s.t, "the entries", listed(s.Dial("prod"), entry), strings.Join(want, "\n"))
}

func (s site) expectBundles(want ...string) {
	s.t.Helper()
	slices.Sort(want)
	h.Equal(s.t, "the bundles", listed(s.Dial("prod"), (*api.Bundle).GetCsvName), strings.Join(want, "\n"))
}

// expectFindings takes each finding of the catalog as its code, and then words that its message has, all divided by " | ".
func (s site) expectFindings(want ...string) {
	s.t.Helper()
	var got []string
	for _, found := range s.Catalog("prod").Findings {
		got = append(got, string(found.Code)+": "+found.Message)
	}
	unmatched := slices.Clone(got)
	for _, text := range want {
		i := slices.IndexFunc(unmatched, func(line string) bool {
			return !slices.ContainsFunc(strings.Split(text, " | "), func(words string) bool { return !strings.Contains(line, words) })
		})
		if i < 0 {
			s.t.Fatalf("no finding has %q:\n%s", text, strings.Join(got, "\n"))
		}
		unmatched = slices.Delete(unmatched, i, i+1)
	}
	if len(unmatched) > 0 {
		s.t.Fatalf("unexpected findings:\n%s", strings.Join(unmatched, "\n"))
	}
}
