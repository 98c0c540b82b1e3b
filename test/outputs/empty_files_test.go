package outputs

import (
	"os"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

func (s *site) pushFiles(files ...archive.File) {
	s.source.Push("index:latest", fbctest.Image(s.t, fbctest.ConfigsLayer(s.t, files...)))
}

func textFile(path, text string) archive.File { return archive.File{Path: path, Data: []byte(text)} }

func TestAFileThatLostAPackageRemovesItFromNoOutput(t *testing.T) {
	t.Parallel()
	alpha, beta := fbctest.New("alpha", "1.0.0"), fbctest.New("beta", "1.0.0")
	for store, change := range map[string]func(s *site, restore func()){
		"the same store":   func(*site, func()) {},
		"a restored store": func(_ *site, restore func()) { restore() },
		"a new store":      func(s *site, _ func()) { h.Check(s.t, os.RemoveAll(s.dataDir())) },
	} {
		for what, file := range map[string]archive.File{
			"an empty file":       textFile("beta/catalog.json", ""),
			"one of another name": textFile("beta/catalog.yaml", "\n"),
			"a server's error":    textFile("beta/catalog.json", `{"message": "Not Found"}`),
			"a template":          textFile("beta/catalog.json", `{"schema": "olm.template.basic", "entries": []}`),
		} {
			t.Run(store+", "+what, func(t *testing.T) {
				t.Parallel()
				s := newIndexSite(t, alpha)
				restore := s.backUp()
				s.release(alpha, beta)
				change(s, restore)
				s.pushFiles(alpha.File(), file)
				s.sync(1)
				for _, flags := range [][]string{{"--dir", s.fbc}, {"--dir", s.archives, "--archives"}} {
					h.Exec(t, h.Binary(), append([]string{"export", "--config", s.config, "--catalog", "ops"}, flags...)...)
				}
				same(t, "latest", bundlesIn(t, published(s.target, "out/all:latest")), "alpha:1.0.0", "beta:1.0.0")
				same(t, "the FBC", bundlesIn(t, exported(t, s.fbc)), "alpha:1.0.0", "beta:1.0.0")
				h.Equal(t, "the archives of beta", len(glob(t, s.archives, "beta*")), 1)
			})
		}
	}
}

func TestAFileThatIsNoCatalogFreezesNoOtherPackageOnANewStore(t *testing.T) {
	t.Parallel()
	for what, file := range map[string]archive.File{
		"settings beside a package": textFile("alpha/ci.yaml", "reviewers: [a]"),
		"settings at the top":       textFile("kustomization.yaml", "resources: []"),
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			gamma := fbctest.New("gamma", "1.0.0")
			s := newIndexSite(t, fbctest.New("alpha", "1.0.0"), fbctest.New("beta", "1.0.0"), gamma)
			h.Check(t, os.RemoveAll(s.dataDir()))
			s.pushFiles(fbctest.New("alpha", "2.0.0").File(), gamma.File(), file)
			s.sync(0)
			same(t, "latest", bundlesIn(t, published(s.target, "out/all:latest")), "alpha:2.0.0", "gamma:1.0.0")
			s.export(0)
			same(t, "the FBC", bundlesIn(t, exported(t, s.fbc)), "alpha:2.0.0", "gamma:1.0.0")
		})
	}
}

func TestTheAdminCanLetOutputsFollowAnIndexWithAnEmptyFile(t *testing.T) {
	t.Parallel()
	s := newIndexSite(t, fbctest.New("alpha", "1.0.0"))
	h.Check(t, os.RemoveAll(s.dataDir()))
	s.pushFiles(fbctest.New("alpha", "2.0.0").File(), textFile("alpha/notes.yaml", ""))
	h.Contains(t, s.sync(1), "alpha/notes.yaml", "--allow-removals")
	s.sync(0, "--allow-removals")
	s.export(0)
	same(t, "latest", bundlesIn(t, published(s.target, "out/all:latest")), "alpha:2.0.0")
	same(t, "the FBC", bundlesIn(t, exported(t, s.fbc)), "alpha:2.0.0")
}
