package outputs

import (
	"os"
	"testing"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

// withAlphaChannel returns a package whose channel `alpha` has both versions, and whose `stable` has that many of them.
func withAlphaChannel(inStable int) *fbctest.Package {
	pkg := fbctest.New("alpha", "1.0.0", "2.0.0")
	early := pkg.Channels[0]
	early.Name = "alpha"
	pkg.Channels[0].Entries = early.Entries[:inStable]
	pkg.Channels = append(pkg.Channels, early)
	return pkg
}

func TestARestoredStoreThatCannotPollChangesACuratedImageOnlyByItsBlocks(t *testing.T) {
	t.Parallel()
	alpha := func(versions ...string) *fbctest.Package { return fbctest.New("alpha", versions...) }
	for name, c := range map[string]struct {
		earlier, later  *fbctest.Package
		rule, laterRule string
	}{
		"a promotion":              {withAlphaChannel(1), withAlphaChannel(2), "channels: [stable]", "channels: [stable]"},
		"a withdrawal and latest":  {alpha("1.0.0", "2.0.0", "3.0.0"), alpha("1.0.0", "2.0.0"), "latest: 2", "latest: 2"},
		"a withdrawal and a block": {alpha("1.0.0", "2.0.0", "3.0.0"), alpha("1.0.0", "2.0.0"), "versions: '>=1'", "block: 1.0.0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newIndexSite(t, c.earlier)
			curate := func(rule string) {
				h.WriteFile(t, s.config, s.indexConfig()+"catalogs: [{name: prod, sources: [ops], rules: [{package: alpha, "+rule+"}], "+s.target.Publish("out/prod")+"}]\n")
			}
			curate(c.rule)
			s.sync(0)
			restore := s.backUp()
			s.release(c.later)
			newer := published(s.target, "out/prod:latest")
			restore()
			s.source.Break("/", forbidden)
			curate(c.laterRule)
			s.sync(1)
			if c.laterRule == "block: 1.0.0" {
				// The block goes through, and what was withdrawn does not come back with it.
				same(t, "the curated image", bundlesIn(t, published(s.target, "out/prod:latest")), "alpha:2.0.0")
				return
			}
			h.Equal(t, "the curated image", published(s.target, "out/prod:latest"), newer)
		})
	}
}

func TestARestoredStoreThatHasNotPolledChangesNoExport(t *testing.T) {
	t.Parallel()
	s := newIndexSite(t, fbctest.New("alpha", "1.0.0", "2.0.0"), fbctest.New("beta", "1.0.0"), fbctest.New("gamma", "1.0.0"))
	restore := s.backUp()
	s.release(fbctest.New("alpha", "1.0.0"), fbctest.New("beta", "1.0.0").Deprecate("olm.package", "", "Use alpha."))
	newer := s.outputs()
	restore()
	// A copy has new modification times, so only the folder's content can show which is newer.
	clone := t.TempDir()
	h.Check(t, os.CopyFS(clone, os.DirFS(s.fbc)))
	h.Check(t, os.RemoveAll(s.fbc))
	h.Check(t, os.Rename(clone, s.fbc))
	fbc, archives := s.export(1)
	h.Equal(t, "the outputs", s.outputs(), newer)
	h.Contains(t, fbc, "a later poll of source ops")
	h.Contains(t, archives, "a later poll of source ops")
	s.sync(0)
	s.export(0)
	h.Equal(t, "the outputs after a poll", s.outputs(), newer)
}

func TestAPausedSourceGoesBackOnlyIfTheAdminAllowsIt(t *testing.T) {
	t.Parallel()
	s := newIndexSite(t, fbctest.New("alpha", "1.0.0"))
	restore := s.backUp()
	s.release(fbctest.New("alpha", "1.0.0", "2.0.0"))
	newer := s.outputs()
	restore()
	h.WriteFile(t, s.config, s.indexConfig("paused: true"))
	h.Contains(t, s.sync(1), "is paused", "--allow-removals")
	s.export(1)
	h.Equal(t, "the outputs", s.outputs(), newer)

	s.sync(0, "--allow-removals")
	s.export(0)
	same(t, "latest", bundlesIn(t, published(s.target, "out/all:latest")), "alpha:1.0.0")
	same(t, "the FBC", bundlesIn(t, exported(t, s.fbc)), "alpha:1.0.0")
}
