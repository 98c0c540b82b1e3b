package airgap

import (
	"net/http"
	"strings"
	"testing"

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
