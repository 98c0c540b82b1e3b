package signatures

import (
	"strings"
	"syscall"
	"testing"

	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

const (
	plainCatalog = "catalogs: [{name: prod, sources: [ops]}]\n"
	// This hold would not let the bundle in again, if the catalog forgot that it has served it.
	heldCatalog = "catalogs: [{name: prod, sources: [ops], rules: [{package: '*', approval: always, minAge: 7d}]}]\n"
)

func TestTurningVerifyOnLeavesNoGapInWhatIsSigned(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		s.Sign(s.key, ocitest.SigTag, s.push("1.0.0"))
		d := h.StartDaemon(t, s.config()+plainCatalog)
		d.Settle("ops")
		// A first try that is refused makes no difference.
		editFile(t, d.Config, s.config(), s.config(ocitest.Verify("absent.pub")))
		d.Signal(syscall.SIGHUP)
		h.Eventually(t, "the config is refused", func() bool { return d.Status().ConfigError != "" })
		d.Reload(s.config(ocitest.Verify(s.key.File)) + heldCatalog)
		expect(t, d, d.Settle("ops"), "db.v1.0.0")
		h.Equal(t, "the head of the derived catalog", d.Head("prod", "db"), "db.v1.0.0")
		h.Equal(t, "the package was gone for a moment", strings.Contains(d.Get("/api/v1/history?catalog=prod"), `"removed"`), false)
	})
}

func TestACatalogGetsBackWhatItServedOnceItsSignaturesArrive(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		s.Sign(s.key, ocitest.SigTag, s.push("1.0.0"))
		d := h.StartDaemon(t, s.config()+plainCatalog)
		d.Settle("ops")
		firstSeen := d.FirstSeen("ops/db@1.0.0")
		s.Break("/v2/", refusal)
		d.Reload(s.config(ocitest.Verify(s.key.File)) + heldCatalog)
		h.Equal(t, "the head while nothing is verified", d.Head("prod", "db"), "")
		s.SetFault(nil)
		expect(t, d, d.Sync("ops"), "db.v1.0.0")
		h.Equal(t, "the head of the derived catalog", d.Head("prod", "db"), "db.v1.0.0")
		h.Equal(t, "when the bundle was first seen", d.FirstSeen("ops/db@1.0.0"), firstSeen)
	})
}

func TestASyncThatTurnsVerifyOnTakesAwayNothingThatIsSigned(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		s.Sign(s.key, ocitest.SigTag, s.push("1.0.0"))
		config := h.WriteConfig(t, s.config()+plainCatalog)
		h.Run(t, 0, "sync", "--config", config)
		editFile(t, config, s.config()+plainCatalog, s.config(ocitest.Verify(s.key.File))+heldCatalog)
		h.Run(t, 0, "sync", "--config", config)
		h.Equal(t, "the head of the derived catalog", h.StartDaemonAt(t, config).Head("prod", "db"), "db.v1.0.0")
	})
}

func TestWhatWasServedUncheckedIsNotRetainedOnceVerifyIsOn(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		s.push("1.0.0")
		d := h.StartDaemon(t, s.config()+plainCatalog)
		d.Settle("ops")
		s.Break("/v2/", refusal)
		d.Reload(s.config(ocitest.Verify(s.key.File)) + heldCatalog)
		s.Sign(s.key, ocitest.SigTag, s.push("2.0.0"))
		s.SetFault(nil)
		expect(t, d, d.Sync("ops"), "db.v2.0.0")
		h.Equal(t, "the head while the signed bundle waits", d.Head("prod", "db"), "")
	})
}
