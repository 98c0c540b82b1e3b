package signatures

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"catalogsync/internal/status"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// A 400 is not retried, so a failure costs no waiting.
var refusal = h.Reply(http.StatusBadRequest, "")

func TestAMovedTagKeepsItsLastVerifiedContentUntilTheSignatureArrives(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		s.Sign(s.key, ocitest.SigTag, s.push("1.0.0"))
		// These are plain polls, since a trigger would look at everything again.
		d := h.StartDaemon(t, s.config(ocitest.Verify(s.key.File), "registryPoll: {interval: 1s}"))
		expect(t, d, d.Settle("ops"), "db.v1.0.0")
		moved := s.push("2.0.0")
		h.Eventually(t, "the new image is refused", func() bool { return len(d.Source("ops").Findings) > 0 })
		expect(t, d, d.Settle("ops"), "db.v1.0.0", "unsigned-image")
		h.Equal(t, "the new image is exported", strings.Contains(d.Get("/catalogs/ops/api/v1/all"), "2.0.0"), false)

		s.Sign(s.key, ocitest.SigstoreBundle, moved)
		h.Eventually(t, "the new image is served", func() bool { return d.Head("ops", "db") == "db.v2.0.0" })
		expect(t, d, d.Settle("ops"), "db.v2.0.0")
	})
}

func TestAFailureToFetchASignatureRemovesNothingAndLetsNothingIn(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		s.Sign(s.key, ocitest.SigTag, s.push("1.0.0"))
		d := s.start()
		s.Sign(s.key, ocitest.SigTag, s.push("2.0.0"))
		s.Break(".sig", refusal)
		source := d.Sync("ops")
		h.Equal(t, "the head", d.Head("ops", "db"), "db.v1.0.0")
		if source.Phase == status.Succeeded || strings.Contains(strings.Join(codes(source), " "), "unsigned-image") {
			t.Fatalf("a failure passes for an answer: %+v", source)
		}
		s.SetFault(nil)
		expect(t, d, d.Sync("ops"), "db.v2.0.0")
	})
}

func TestAVerifiedImageIsNotAskedAboutAgain(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		s.Sign(s.key, ocitest.SigTag, s.push("1.0.0"))
		d := s.start()
		h.Equal(t, "the first poll's requests for the signature", len(ocitest.Matching(s.TakeRequests(), ".sig")), 1)
		d = d.Restart()
		d.Settle("ops")
		expect(t, d, d.Sync("ops"), "db.v1.0.0")
		h.Equal(t, "the later requests for it", ocitest.Matching(s.TakeRequests(), "sha256-"), []string{})
	})
}

func TestAnOversizedSignatureIsNamedAndHidesNoOther(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		image, stranger := s.push("1.0.0"), ocitest.NewKey(t)
		s.Attach(image, stranger.SignClaim(strings.Repeat("x", 200<<10)))
		d := s.start()
		expect(t, d, d.Source("ops"), "", "limit-exceeded")
		s.Sign(s.key, ocitest.SigTag, image)
		expect(t, d, d.Sync("ops"), "db.v1.0.0")
	})
}

func TestSyncReportsARefusalOnce(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		s.push("1.0.0")
		report := h.Exec(t, h.Binary(), "sync", "--config", h.WriteConfig(t, s.config(ocitest.Verify(s.key.File)))).Stdout
		found := regexp.MustCompile(`error: (.+) \[unsigned-image\]`).FindStringSubmatch(report)
		if found == nil || strings.Count(report, found[1]) != 1 {
			t.Errorf("the report is:\n%s", report)
		}
	})
}
