package fbc

import (
	"slices"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

func TestAPinLeavesOutWhatIsAboveIt(t *testing.T) {
	t.Parallel()
	folder := newCheckout(t)
	folder.put(fbctest.Files(ledger(), fbctest.New("other", "1.0.0", "2.0.0"))...)
	d := start(t, folder.source())
	unpinned := d.Catalog(ops).Digest

	reconfigure(d, folder.source(`pins: "ledger:1.1.1"`))
	for range 2 {
		expect(t, d, status.Succeeded, "ledger.v1.0.0", "ledger.v1.1.0", "ledger.v1.1.1", "other.v1.0.0", "other.v2.0.0")
		p, err := d.Dial(ops).GetPackage(t.Context(), &api.GetPackageRequest{Name: "ledger"})
		h.Check(t, err)
		var heads []string
		for _, channel := range p.Channels {
			heads = append(heads, channel.Name+" "+channel.CsvName+" "+channel.GetDeprecation().GetMessage())
		}
		h.Equal(t, "the channels", heads, []string{"back ledger.v1.0.0 This channel leads down.", "stable ledger.v1.1.1 "})
		d = d.Restart()
		d.Settle(ops)
	}
	h.AgreeWithOpm(t, d.Dial(ops), h.ServeWithOpm(t, fbctest.Export(t, d, ops)))

	reconfigure(d, folder.source())
	h.Equal(t, "the digest with no pin", d.Catalog(ops).Digest, unpinned)
}

// A semver template has only the head skip the earlier patches, so nothing joins those once the head is gone.
func TestAPinStrandsNobody(t *testing.T) {
	t.Parallel()
	p := fbctest.New("a", "1.0.0", "1.0.1", "1.0.2", "1.0.3")
	p.Channels[0].Entries = []fbctest.Entry{
		{Name: p.CSV("1.0.0")}, {Name: p.CSV("1.0.1")}, {Name: p.CSV("1.0.2")},
		{Name: p.CSV("1.0.3"), Replaces: p.CSV("0.9.0"), Skips: []string{p.CSV("1.0.0"), p.CSV("1.0.1"), p.CSV("1.0.2")}, SkipRange: ">=0.5.0 <0.6.0"},
	}
	p.Deprecate(fbctest.SchemaBundle, p.CSV("1.0.3"), "It is why there is a pin.")
	folder := newCheckout(t)
	folder.put(p.File())
	d := start(t, folder.source(`pins: "a:1.0.2"`))
	expectFinding(t, expect(t, d, status.Succeeded, "a.v1.0.0", "a.v1.0.1", "a.v1.0.2"), "inferred-edge")
	h.Equal(t, "the head", d.Head(ops, "a"), "a.v1.0.2")
	h.Exec(t, h.Opm(t), "validate", fbctest.Export(t, d, ops)).Expect(t, 0)
	for _, version := range []string{"0.5.5", "0.9.0", "1.0.0", "1.0.1"} {
		h.Equal(t, "the risks from "+version, codesOf(examine(t, d, subscription("a", "channel: stable", p.CSV(version)))), nil)
	}
}

func TestAPinThatDoesNothingIsReported(t *testing.T) {
	t.Parallel()
	folder := newCheckout(t)
	folder.put(fbctest.New("a", "1.0.0", "2.0.0").File())
	d := start(t, folder.source(`pins: ["a:1.5.0", "misspelled:1.0.0"]`))
	expectFinding(t, d.Source(ops), "pin-unmet", "misspelled")
	expectFinding(t, d.Source(ops), "pin-unmet", "1.5.0")
	if slices.Contains(served(d, ops), "a.v2.0.0") {
		t.Error("a version above the pin is served")
	}
}

func TestAPinHoldsAVersionThatIsWithdrawn(t *testing.T) {
	t.Parallel()
	const pin = `pins: "a:1.0.0"`
	folder, other := newCheckout(t), fbctest.New("other", "1.0.0")
	folder.put(fbctest.Files(fbctest.New("a", "1.0.0", "1.1.0"), other)...)
	d := start(t, folder.source(pin))
	digest := d.Catalog(ops).Digest
	expectHeld := func() {
		t.Helper()
		h.Equal(t, "the digest", d.Catalog(ops).Digest, digest)
		expectFinding(t, d.Source(ops), "pin-not-found", "1.0.0")
	}
	for _, version := range []string{"1.2.0", "1.3.0"} {
		folder.put(fbctest.Files(fbctest.New("a", version), other)...)
		d.Sync(ops)
		expectHeld()
		d = d.Restart()
		d.Settle(ops)
		expectHeld()
	}
	exported := fbctest.Export(t, d, ops)
	h.AgreeWithOpm(t, d.Dial(ops), h.ServeWithOpm(t, exported))

	// A new store has nothing to hold, but leaves the version in the export.
	before, fresh := fbctest.Render(t, exported), h.WriteConfig(t, configOf(folder.source(pin)))
	h.Run(t, 0, "sync", "--config", fresh)
	out := h.Exec(t, h.Binary(), "export", "--config", fresh, "--catalog", ops, "--dir", exported)
	h.Contains(t, out.Stdout+out.Stderr, "no longer has a.v1.0.0, which is pinned")
	fbctest.Render(t, exported).Same(t, "the export", before)

	// 1.1.0 is in the held content, but was withdrawn before it was served.
	d.Reload(configOf(folder.source(`pins: "a:1.1.0"`, "paused: true")))
	h.Equal(t, "what a raised pin serves", served(d, ops), []string{"other.v1.0.0"})
	reconfigure(d, folder.source())
	expect(t, d, status.Succeeded, "a.v1.3.0", "other.v1.0.0")
}

func TestAHeldPackageFollowsItsSourceAgain(t *testing.T) {
	t.Parallel()
	folder := newCheckout(t)
	folder.put(fbctest.New("a", "1.0.0").File())
	d := start(t, folder.source(`pins: "a:1.0.0"`))
	put := func(versions ...string) {
		folder.put(fbctest.New("a", versions...).File())
		d.Sync(ops)
	}
	put("2.0.0")
	put("0.9.0", "1.0.0", "2.0.0")
	expect(t, d, status.Succeeded, "a.v0.9.0", "a.v1.0.0")
	put("2.0.0", "3.0.0")
	h.Equal(t, "the head", d.Head(ops, "a"), "a.v1.0.0")
	reconfigure(d, folder.source(`pins: "a:2.0.0"`))
	expect(t, d, status.Succeeded, "a.v2.0.0")
	put("3.0.0")
	h.Equal(t, "the head", d.Head(ops, "a"), "a.v2.0.0")
	d.Reload(configOf(folder.source("paused: true")))
	h.Equal(t, "what is served with no pin and no poll", served(d, ops), []string{"a.v3.0.0"})
}
