// Package fbc tests sources of `type: fbc` through the binary. What they should serve is taken from opm.
package fbc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }

// ops is the name of the source in most tests.
const ops = "ops"

// place is where a catalog is kept.
type place interface {
	// put replaces the whole catalog in one step.
	put(files ...archive.File)
	// source returns the entry of ops for the config.
	source(settings ...string) string
}

// checkout is a link that is swapped to a new folder, as git-sync does it.
type checkout struct {
	t    *testing.T
	link string
}

func newCheckout(t *testing.T) checkout { return checkout{t, filepath.Join(t.TempDir(), "current")} }

func (c checkout) put(files ...archive.File) {
	h.Check(c.t, os.Symlink(h.WriteFiles(c.t, c.t.TempDir(), files), c.link+".new"))
	h.Check(c.t, os.Rename(c.link+".new", c.link))
}

func (c checkout) source(settings ...string) string {
	return fbctest.PathSource(ops, c.link, settings...)
}

// tag is the tag of an index image, which moves with each build.
type tag struct {
	*ocitest.Registry
	t *testing.T
}

const latest = "catalogs/index:latest"

func newTag(t *testing.T) tag { return tag{ocitest.New(t), t} }

func (g tag) put(files ...archive.File) {
	g.Push(latest, fbctest.Image(g.t, fbctest.BaseLayer(g.t, 1024), fbctest.ConfigsLayer(g.t, files...)))
}

func (g tag) source(settings ...string) string {
	return fbctest.ImageSource(ops, g.Host+"/"+latest, settings...)
}

// inEachPlace runs a test on a folder and on an image. It may make as many of them as it needs.
func inEachPlace(t *testing.T, test func(t *testing.T, newPlace func(...archive.File) place)) {
	t.Parallel()
	for name, create := range map[string]func(*testing.T) place{
		"folder": func(t *testing.T) place { return newCheckout(t) },
		"image":  func(t *testing.T) place { return newTag(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, func(files ...archive.File) place {
				p := create(t)
				p.put(files...)
				return p
			})
		})
	}
}

// start starts a daemon, and waits for the first poll of ops. The parts follow the line `sources:`.
func start(t *testing.T, parts ...string) *h.Daemon {
	t.Helper()
	d := h.StartDaemon(t, configOf(parts...))
	d.Settle(ops)
	return d
}

func configOf(parts ...string) string { return "sources:\n" + strings.Join(parts, "") }

// reconfigure loads another config, and waits for a poll under it.
func reconfigure(d *h.Daemon, parts ...string) status.Source {
	d.Reload(configOf(parts...))
	return d.Sync(ops)
}

// catalogOf returns a catalog that has a package for each head, which is given as NAME.vVERSION.
func catalogOf(heads ...string) []archive.File {
	var files []archive.File
	for _, head := range heads {
		name, version, _ := strings.Cut(head, ".v")
		files = append(files, fbctest.New(name, version).File())
	}
	return files
}

// numbered returns that many heads for catalogOf, in order.
func numbered(count int) (heads []string) {
	for i := range count {
		heads = append(heads, fmt.Sprintf("p%02d.v1.0.0", i))
	}
	return heads
}

func file(path, text string) archive.File { return archive.File{Path: path, Data: []byte(text)} }

func served(d *h.Daemon, catalog string) (csvs []string) {
	client := d.Dial(catalog)
	defer client.Conn.Close()
	for _, b := range client.Bundles() {
		csvs = append(csvs, b.CsvName)
	}
	slices.Sort(csvs)
	return slices.Compact(csvs)
}

// expect checks the phase of ops and the bundles that it serves, and returns its status.
func expect(t *testing.T, d *h.Daemon, phase status.Phase, csvs ...string) status.Source {
	t.Helper()
	source := d.Source(ops)
	if got := served(d, ops); source.Phase != phase || !slices.Equal(got, csvs) {
		t.Fatalf("want %s with %v, got %s with %v: %s %+v", phase, csvs, source.Phase, got, source.Message, source.Findings)
	}
	return source
}

// expectFinding wants a finding of that code whose message has all the parts, and returns it.
func expectFinding(t *testing.T, source status.Source, code string, parts ...string) catalog.Finding {
	t.Helper()
	i := slices.IndexFunc(source.Findings, func(f catalog.Finding) bool {
		return string(f.Code) == code && len(ocitest.Matching([]string{f.Message}, parts...)) == 1
	})
	if i < 0 {
		t.Fatalf("no finding %s has %q among %+v", code, parts, source.Findings)
	}
	return source.Findings[i]
}

// told returns all that a source's status says in words.
func told(source status.Source) string { return fmt.Sprint(source.Message, source.Findings) }
