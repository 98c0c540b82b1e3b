package airgap

import (
	"net/http"
	"strings"
	"testing"

	d "catalogsync/test/dumptest"
	h "catalogsync/test/harness"
)

func (s *site) prune(code int, receipt string, flags ...string) h.Output {
	s.t.Helper()
	return h.Run(s.t, code, append([]string{"prune", "--insecure", "--receipt", receipt}, flags...)...)
}

func TestPruneDeletesOnlyWhatLoadsCreatedAndNoCatalogNeeds(t *testing.T) {
	s := newSite(t)
	db, shared := s.operator("db", "1.0.0", "1.1.0"), s.operator("cache", "1.0.0")
	dropped, found, sharedImage := db.Bundles[0].Image, db.Bundles[0].RelatedImages[1].Image, shared.Bundles[0].Image
	s.inside.Push("olm/"+vendor+"/operators/db:theirs", s.program("db.v1.0.0"))
	s.sync(db, shared)
	// What a load created before it failed still counts as ours.
	dir := s.save()
	s.front.Break("PUT /v2/olm/catalogs/", h.Reply(http.StatusForbidden, ""))
	s.tryLoad(1, dir)
	s.front.SetFault(nil)
	outdated := s.load(dir)
	s.sync(shared)
	s.load(s.save("--catalog", "other"))
	s.sync(s.operator("db", "1.1.0"))
	s.load(s.save("--since", outdated))

	s.takeWrites()
	h.Contains(t, s.prune(0, outdated, "--delete").Stdout, "There is nothing to prune.", "retention")
	listed := s.prune(0, outdated, "--retention", "0s").Stdout
	h.Contains(t, listed, s.prefix+"/"+dropped, "Nothing was deleted")
	h.Equal(t, "lists what it must not", strings.Contains(listed, found) || strings.Contains(listed, sharedImage), false)
	h.Equal(t, "the writes", s.takeWrites(), []string{})

	h.Contains(t, s.prune(0, outdated, "--retention", "0s", "--delete").Stdout, "Deleted 3 images")
	for image, stays := range map[string]bool{dropped: false, found: true, sharedImage: true} {
		h.Equal(t, image+" stays", s.inside.Has(s.within(image)), stays)
	}
	s.expectServed("db.v1.1.0")
	h.Contains(t, s.prune(0, outdated, "--retention", "0s").Stdout, "There is nothing to prune.")
}

func TestPruneSparesWhatClustersRun(t *testing.T) {
	s := newSite(t)
	db := s.operator("db", "1.0.0", "1.1.0", "1.2.0")
	s.sync(db)
	first := s.load(s.save())
	s.sync(s.operator("db", "2.0.0"))
	receipt := s.load(s.save("--since", first))

	flags := []string{"--retention", "0s", "--delete", d.Flag(t, "v0", d.Installed("prod", "db", "1.0.0")...), d.Flag(t, "v1", d.Extension("db", "1.1.0"))}
	s.takeWrites()
	h.Contains(t, s.prune(1, receipt, append(flags, d.Flag(t, "empty"))...).Stderr, "nothing is pruned", "cannot read cluster empty")
	h.Equal(t, "the writes", s.takeWrites(), []string{})

	h.Contains(t, s.prune(0, receipt, flags...).Stdout, "Kept for the clusters: 4 images.")
	for i, bundle := range db.Bundles {
		for _, related := range bundle.RelatedImages {
			h.Equal(t, related.Image+" stays", s.inside.Has(s.within(related.Image)), i < 2)
		}
	}
}
