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
