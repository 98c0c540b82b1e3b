package outputs

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// newIndexSite is a site whose source is an index image. It fills the outputs with the packages.
func newIndexSite(t *testing.T, packages ...*fbctest.Package) *site {
	s := &site{t: t, source: ocitest.New(t), target: ocitest.New(t), fbc: t.TempDir(), archives: t.TempDir()}
	s.config = h.WriteConfig(t, s.indexConfig())
	s.release(packages...)
	return s
}

func (s *site) indexConfig(settings ...string) string {
	return "sources:\n" + fbctest.ImageSource("ops", s.source.Host+"/index:latest", append(settings, s.target.Publish("out/all"))...)
}

// release pushes an index, and brings the store and the outputs up to date.
func (s *site) release(packages ...*fbctest.Package) {
	s.t.Helper()
	s.source.Push("index:latest", fbctest.ImageOf(s.t, packages...))
	s.sync(0)
	s.export(0)
}

func (s *site) dataDir() string { return filepath.Join(filepath.Dir(s.config), "data") }

// backUp copies the store, and returns what puts the copy back.
func (s *site) backUp() (restore func()) {
	backup := s.t.TempDir()
	h.Check(s.t, os.CopyFS(backup, os.DirFS(s.dataDir())))
	return func() {
		h.Check(s.t, os.RemoveAll(s.dataDir()))
		h.Check(s.t, os.CopyFS(s.dataDir(), os.DirFS(backup)))
	}
}

// outputs returns the bytes of each output.
func (s *site) outputs() map[string]string {
	files, _ := s.target.Pull("out/all:latest")
	for _, name := range slices.Concat(glob(s.t, s.fbc, "*", "*.json"), glob(s.t, s.archives, "*.tar.gz")) {
		files[name] = read(s.t, name)
	}
	return files
}

var forbidden = h.Reply(http.StatusForbidden, `{"errors": [{"code": "DENIED"}]}`)

func rebuilt(pkg *fbctest.Package) *fbctest.Package {
	pkg.Bundles[0].Image += "-rebuilt"
	return pkg
}

func TestARestoredStoreThatCannotPollChangesNoOutput(t *testing.T) {
	t.Parallel()
	alpha := func(versions ...string) *fbctest.Package { return fbctest.New("alpha", versions...) }
	beta := fbctest.New("beta", "1.0.0")
	for name, later := range map[string][]*fbctest.Package{
		"a new version":       {alpha("1.0.0", "1.1.0", "2.0.0"), beta},
		"a rebuilt version":   {rebuilt(alpha("1.0.0", "1.1.0")), beta},
		"a withdrawn version": {alpha("1.0.0"), beta},
		"a deprecation":       {alpha("1.0.0", "1.1.0").Deprecate("olm.package", "", "Use beta."), beta},
		"a removed package":   {beta},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newIndexSite(t, alpha("1.0.0", "1.1.0"), beta)
			restore := s.backUp()
			s.release(later...)
			newer := s.outputs()
			restore()
			s.source.Break("/", forbidden)
			report := s.sync(1)
			fbc, archives := s.export(1)
			h.Equal(t, "the outputs", s.outputs(), newer)
			h.Contains(t, report, "package alpha")
			h.Contains(t, fbc, "alpha/catalogsync.json")
			h.Contains(t, archives, "alpha.tar.gz")

			s.source.SetFault(nil)
			s.sync(0)
			s.export(0)
			h.Equal(t, "the outputs once the store has caught up", s.outputs(), newer)
		})
	}
}

func TestARestoredStoreThatHasNotPolledKeepsWhatItHasNeverSeen(t *testing.T) {
	t.Parallel()
	s := newSite(t, "alpha:1.0.0", "beta:1.0.0")
	restore := s.backUp()
	s.push("alpha:2.0.0", "gamma:1.0.0")
	s.source.Push("ops/beta:1.0.0", ocitest.Bundle(t, bundle("beta", "1.0.0", configMap("rebuilt"))))
	s.sync(0)
	s.export(0)
	newer := s.outputs()
	restore()
	fbc, _ := s.export(1)
	h.Equal(t, "the outputs", s.outputs(), newer)
	h.Contains(t, fbc, "never seen", "catalogsync sync")
}

func configMap(name string) archive.File {
	return archive.File{Path: "manifests/map.yaml", Data: fmt.Appendf(nil, "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}", name)}
}

func TestARestoredStoreKeepsWhatARejectedPackageHides(t *testing.T) {
	t.Parallel()
	s := newIndexSite(t, fbctest.New("alpha", "1.0.0"))
	restore := s.backUp()
	s.release(fbctest.New("alpha", "1.0.0", "2.0.0"))
	newer := s.outputs()
	restore()
	broken := fbctest.New("alpha", "1.0.0", "2.0.0", "3.0.0")
	broken.Bundles = broken.Bundles[:2]
	s.source.Push("index:latest", fbctest.ImageOf(t, broken))
	h.Contains(t, s.sync(1), "alpha is rejected")
	s.export(1)
	h.Equal(t, "the outputs", s.outputs(), newer)
}

func TestARestoredStoreBringsNothingBackThatARejectedPackageHides(t *testing.T) {
	t.Parallel()
	s := newIndexSite(t, fbctest.New("alpha", "1.0.0", "2.0.0"))
	restore := s.backUp()
	s.release(fbctest.New("alpha", "1.0.0"))
	newer := s.outputs()
	restore()
	broken := fbctest.New("alpha", "1.0.0", "3.0.0")
	broken.Bundles = broken.Bundles[:1]
	s.source.Push("index:latest", fbctest.ImageOf(t, broken))
	h.Contains(t, s.sync(1), "could not confirm what is stored of alpha")
	s.export(1)
	h.Equal(t, "the outputs", s.outputs(), newer)
}

func TestTheConfigStillTakesThingsAwayWhileTheSourceIsDown(t *testing.T) {
	t.Parallel()
	s := newIndexSite(t, fbctest.New("alpha", "1.0.0", "2.0.0"), fbctest.New("beta", "1.0.0"))
	s.source.Break("/", forbidden)
	h.WriteFile(t, s.config, s.indexConfig("pins: alpha:1.0.0", "exclude: beta"))
	s.sync(1)
	s.export(0)
	same(t, "latest", bundlesIn(t, published(s.target, "out/all:latest")), "alpha:1.0.0")
	same(t, "the FBC", bundlesIn(t, exported(t, s.fbc)), "alpha:1.0.0")

	// To pause the source is to say that the store is to be believed.
	h.WriteFile(t, s.config, s.indexConfig("paused: true"))
	s.sync(0)
	s.export(0)
	same(t, "latest", bundlesIn(t, published(s.target, "out/all:latest")), "alpha:1.0.0", "alpha:2.0.0", "beta:1.0.0")
}

// A job that clones a Git repository and exports into it finds files that seem newer than every poll.
func TestAFreshCopyOfAnExportFollowsWhatTheStoreSawGo(t *testing.T) {
	t.Parallel()
	s := newIndexSite(t, fbctest.New("alpha", "1.0.0", "2.0.0"), fbctest.New("beta", "1.0.0"), fbctest.New("gamma", "1.0.0"))
	s.source.Push("index:latest", fbctest.ImageOf(t, fbctest.New("alpha", "1.0.0"), rebuilt(fbctest.New("beta", "1.0.0"))))
	s.sync(0)
	for _, dir := range []*string{&s.fbc, &s.archives} {
		clone := t.TempDir()
		h.Check(t, os.CopyFS(clone, os.DirFS(*dir)))
		*dir = clone
	}
	s.export(0)
	same(t, "the FBC", bundlesIn(t, exported(t, s.fbc)), "alpha:1.0.0", "beta:1.0.0")
	same(t, "the archives", archivesIn(t, s.archives), "alpha", "beta")
	h.Contains(t, exported(t, s.fbc), "-rebuilt")
}

func TestAPackageThatHasReturnedOutlivesDamageLikeAnyOther(t *testing.T) {
	t.Parallel()
	alpha, beta := fbctest.New("alpha", "1.0.0"), fbctest.New("beta", "1.0.0")
	s := newIndexSite(t, alpha, beta)
	s.release(alpha)
	s.release(alpha, beta)
	whole := s.outputs()
	for _, name := range glob(t, s.dataDir(), "*", "*") {
		if !strings.Contains(name, "journal") {
			h.WriteFile(t, name, "rot")
		}
	}
	s.source.Break("/", forbidden)
	h.Contains(t, s.sync(1), "damaged")
	s.export(1)
	h.Equal(t, "the outputs", s.outputs(), whole)
}
