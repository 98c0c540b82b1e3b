package holds

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"github.com/Masterminds/semver/v3"

	"catalogsync/internal/archive"
	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
)

// weeklyRun is a pipeline that syncs and exports a catalog once a week, under a minAge of one run.
type weeklyRun struct {
	*referee
	t                *testing.T
	clock            *stoppedClock
	reader           outlineReader
	config, exported string
	// defaultHeads has each bundle that the source has had as the head of its default channel.
	defaultHeads map[string]bool
}

func newWeeklyRun(t *testing.T) *weeklyRun {
	return &weeklyRun{
		referee: newReferee("prod", 1), t: t, clock: newStoppedClock(), reader: outlineReader{},
		config: harness.WriteConfig(t, ""), exported: t.TempDir(), defaultHeads: map[string]bool{},
	}
}

// read runs the pipeline on the catalog in a folder, a week after its last run.
func (w *weeklyRun) read(dir string) {
	t := w.t
	t.Helper()
	harness.WriteFile(t, w.config, "sources:\n"+fbctest.PathSource("up", dir)+
		"catalogs: [{name: prod, sources: [up], rules: [{package: '*', minAge: "+tickLength.String()+"}]}]\n")
	w.clock.ticks++
	w.clock.setIn(t, w.config)
	w.tick()
	harness.Run(t, 0, "sync", "--config", w.config)
	harness.Run(t, 0, "export", "--config", w.config, "--catalog", "prod", "--dir", w.exported)
	harness.Exec(t, harness.Opm(t), "validate", w.exported).Expect(t, 0)
	w.look(t, w.reader.folder(t, dir), w.reader.folder(t, w.exported))
	for _, pkg := range w.offered {
		w.defaultHeads[pkg.headOf(pkg.Default).Name] = true
	}
	for _, pkg := range w.served {
		if head := pkg.headOf(pkg.Default); semver.MustParse(head.Version).Prerelease() != "" && !w.defaultHeads[head.Name] {
			t.Fatalf("the prerelease %s is a default head, which it never was in the source", head.Name)
		}
	}
}

// isFullSoak is set by `make soak`.
var isFullSoak = os.Getenv("CATALOGSYNC_SOAK") == "full"

func foldersNamed(files []archive.File, names ...string) []archive.File {
	return slices.DeleteFunc(slices.Clone(files), func(file archive.File) bool { return !slices.Contains(names, path.Dir(file.Path)) })
}

func TestAHoldTakesNothingAwayInTheHistoryOfARealCatalog(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	for name, c := range map[string]struct{ from, to, folder, retained string }{
		"served bundles are rebuilt":  {"2026-05-16", "2026-05-30", "project-quay", "rebuilt"},
		"an only version is replaced": {"2026-06-13", "2026-06-27", "openshift-integration-operator", "replaced"},
		"half a year":                 {"2026-02-21", "2026-08-22", "", "rebuilt"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.folder == "" && !isFullSoak {
				t.Skip("this runs under `make soak`")
			}
			w, dir := newWeeklyRun(t), filepath.Join(t.TempDir(), "catalog")
			for date, files := range fbctest.History(t) {
				if date > c.to {
					break
				}
				if date < c.from {
					continue
				}
				if c.folder != "" {
					files = foldersNamed(files, c.folder)
				}
				harness.Check(t, os.RemoveAll(dir))
				w.read(harness.WriteFiles(t, dir, files))
				t.Logf("%s: %d packages; retained: %v", date, len(w.served), w.retained)
			}
			t.Log(w.tally)
			if w.tally[c.retained] == 0 {
				t.Errorf("nothing was ever %s, so the replay proves little", c.retained)
			}
		})
	}
}

func TestARealIndexThatIsRenderedAnewStaysServed(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	older, newer := fbctest.Corpus(t, fbctest.Catalog416), fbctest.Corpus(t, fbctest.Catalog421)
	if !isFullSoak {
		few := []string{"kube-green", "ecr-secret-operator", "kairos-operator", "visionone-containersecurity"}
		older, newer = foldersNamed(older, few...), foldersNamed(newer, few...)
	}
	var marked []archive.File
	for _, file := range newer {
		const property = "\n- type: olm.package\n"
		marked = append(marked, archive.File{Path: file.Path, Data: bytes.ReplaceAll(file.Data, []byte(property), []byte("\n- {type: mark, value: 1}"+property))})
	}
	for name, change := range map[string]struct{ from, to []archive.File }{"for another OpenShift": {older, newer}, "with one more property": {newer, marked}} {
		t.Run(name, func(t *testing.T) {
			w, next := newWeeklyRun(t), harness.WriteFiles(t, t.TempDir(), change.to)
			w.read(harness.WriteFiles(t, t.TempDir(), change.from))
			w.read(next)
			t.Logf("%d packages are served: %v", len(w.served), w.tally)
			if w.tally["rebuilt"] == 0 {
				t.Error("no bundle has another content, so this proves little")
			}
			w.read(next)
			harness.Equal(t, "the catalog a week later", w.served, w.offered)
		})
	}
}
