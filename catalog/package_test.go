package catalog_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/proto"

	"catalogsync/catalog"
	"catalogsync/internal/artifact"
	h "catalogsync/test/harness"
)

// draftPackage is valid, but has nothing in the order that NewPackage gives.
func draftPackage() catalog.Package {
	return catalog.Package{
		Name: "db", DefaultChannel: "stable",
		Channels: []catalog.Channel{
			{Name: "stable", Entries: []catalog.Entry{{Name: "v1"}, {Name: "v2", Replaces: "v1", SkipRange: "<2.0.0"}}},
			{Name: "fast", Entries: []catalog.Entry{{Name: "v2", SkipRange: "<2.0.0"}, {Name: "v3", Replaces: "v2"}}},
		},
		Bundles: []*catalog.Bundle{{Name: "v3", Version: "3.0.0"}, {Name: "v1", Version: "1.0.0"}, {Name: "v2", Version: "2.0.0", SkipRange: "<2.0.0"}},
	}
}

type change func(p *catalog.Package)

func newChanged(apply change) (*catalog.Package, error) {
	draft := draftPackage()
	apply(&draft)
	return catalog.NewPackage(draft)
}

func deprecate(channel, bundle, message string) change {
	return func(p *catalog.Package) {
		p.Deprecations = []catalog.Deprecation{{Channel: channel, Bundle: bundle, Message: message}}
	}
}

func addToStable(entry catalog.Entry) change {
	return func(p *catalog.Package) { p.Channels[0].Entries = append(p.Channels[0].Entries, entry) }
}

func addBundle(bundle *catalog.Bundle) change {
	return func(p *catalog.Package) { p.Bundles = append(p.Bundles, bundle) }
}

func TestNewPackageRefuses(t *testing.T) {
	for _, test := range []struct {
		name   string
		change change
		says   string
	}{
		{"no name", func(p *catalog.Package) { p.Name = "" }, "has no name"},
		{"no channels", func(p *catalog.Package) { p.Channels = nil }, `default channel "stable"`},
		{"no default channel", func(p *catalog.Package) { p.DefaultChannel = "" }, `default channel ""`},
		{"an absent default channel", func(p *catalog.Package) { p.DefaultChannel = "beta" }, `default channel "beta"`},
		{"a channel with no name", func(p *catalog.Package) { p.Channels[1].Name = "" }, `channel name ""`},
		{"a channel twice", func(p *catalog.Package) { p.Channels[1].Name = "stable" }, `channel name "stable"`},
		{"an empty channel", func(p *catalog.Package) { p.Channels[0].Entries = nil }, `channel "stable": it has no head`},
		{"an entry with no bundle", addToStable(catalog.Entry{Name: "v4", Replaces: "v2"}), `"v4", which is none of the package's bundles`},
		{"an entry twice", addToStable(catalog.Entry{Name: "v1"}), "lists a bundle twice"},
		{"two heads", addToStable(catalog.Entry{Name: "v3", Replaces: "v1"}), "2 heads"},
		{"a head joined by skipRange alone", addToStable(catalog.Entry{Name: "v3", SkipRange: "<3.0.0"}), "2 heads"},
		{"a circle with no head", func(p *catalog.Package) { p.Channels[0].Entries[0].Skips = []string{"v2"} }, "no head"},
		{"a circle below the head", func(p *catalog.Package) {
			p.Channels[0].Entries[0].Replaces = "v2"
			addToStable(catalog.Entry{Name: "v3", Replaces: "v2"})(p)
		}, "runs in a circle"},
		{"a nil bundle", addBundle(nil), "a bundle is nil"},
		{"a bundle with no name", addBundle(new(catalog.Bundle)), `bundle name ""`},
		{"a bundle twice", addBundle(&catalog.Bundle{Name: "v1"}), `bundle name "v1"`},
		{"a bundle in no channel", addBundle(&catalog.Bundle{Name: "v4"}), "v4 is in no channel"},
		{"a deprecation with no message", deprecate("fast", "", ""), "needs a message"},
		{"a deprecation of two things", deprecate("fast", "v1", "Move on."), "not both"},
		{"a deprecation of an absent channel", deprecate("beta", "", "Move on."), `names "beta"`},
		{"a deprecation of an absent bundle", deprecate("", "v4", "Move on."), `names "v4"`},
	} {
		if pkg, err := newChanged(test.change); pkg != nil || err == nil || !strings.Contains(err.Error(), test.says) {
			t.Errorf("%s: got the error %v, want one that says %s", test.name, err, test.says)
		}
	}
}

func TestNewPackageOrdersAndLinksACopy(t *testing.T) {
	draft := draftPackage()
	pkg, err := catalog.NewPackage(draft)
	h.Check(t, err)
	var got []string
	for _, channel := range pkg.Channels {
		for _, entry := range channel.Entries {
			got = append(got, channel.Name+" "+entry.Bundle.Version)
		}
	}
	for _, bundle := range pkg.Bundles {
		got = append(got, bundle.Name)
	}
	if want := []string{"fast 3.0.0", "fast 2.0.0", "stable 2.0.0", "stable 1.0.0", "v1", "v2", "v3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if diff := cmp.Diff(draftPackage(), draft, cmp.AllowUnexported(catalog.Package{}, catalog.Bundle{})); diff != "" {
		t.Errorf("the draft has changed:\n%s", diff)
	}
}

func TestDigestFollowsWhatIsServed(t *testing.T) {
	digestAfter := func(apply change) string {
		pkg, err := newChanged(apply)
		h.Check(t, err)
		return pkg.Digest()
	}
	plain := digestAfter(func(*catalog.Package) {})
	seen := map[string]string{plain: "no change"}
	for name, apply := range map[string]change{
		"the name":                        func(p *catalog.Package) { p.Name = "other" },
		"the default channel":             func(p *catalog.Package) { p.DefaultChannel = "fast" },
		"a channel's name":                func(p *catalog.Package) { p.Channels[1].Name = "beta" },
		"replaces":                        func(p *catalog.Package) { p.Channels[0].Entries[0].Replaces = "v0" },
		"skips":                           func(p *catalog.Package) { p.Channels[0].Entries[0].Skips = []string{"v0"} },
		"an entry adds a skipRange":       func(p *catalog.Package) { p.Channels[0].Entries[0].SkipRange = "<1.0.0" },
		"an entry changes its skipRange":  func(p *catalog.Package) { p.Channels[0].Entries[1].SkipRange = "<1.0.0" },
		"the same in another channel":     func(p *catalog.Package) { p.Channels[1].Entries[0].SkipRange = "<1.0.0" },
		"an entry drops its skipRange":    func(p *catalog.Package) { p.Channels[0].Entries[1].SkipRange = "" },
		"a deprecation of the package":    deprecate("", "", "Move on."),
		"a deprecation with another text": deprecate("", "", "Use db2."),
		"a deprecation of a channel":      deprecate("fast", "", "Move on."),
		"a deprecation of a bundle":       deprecate("", "v1", "Move on."),
	} {
		digest := digestAfter(apply)
		if other, repeated := seen[digest]; repeated {
			t.Errorf("%q and %q give one digest", name, other)
		}
		seen[digest] = name
	}
	for name, apply := range map[string]change{
		"the order of channels": func(p *catalog.Package) { slices.Reverse(p.Channels) },
		"the order of bundles":  func(p *catalog.Package) { slices.Reverse(p.Bundles) },
		"the head's place":      func(p *catalog.Package) { slices.Reverse(p.Channels[0].Entries) },
		"no deprecations":       func(p *catalog.Package) { p.Deprecations = []catalog.Deprecation{} },
		"who made an edge":      func(p *catalog.Package) { p.Channels[0].Entries[1].Inferred = []string{"v1"} },
	} {
		if digestAfter(apply) != plain {
			t.Errorf("%q changes the digest", name)
		}
	}
}

// headerOnly is the store of a bundle that has no other piece.
type headerOnly []byte

func (header headerOnly) AppendPiece(dst []byte, piece artifact.Piece) ([]byte, error) {
	if int(piece.Size) != len(header) {
		return nil, errors.New("there is no such piece")
	}
	return append(dst, header...), nil
}

func TestBundleWithoutManifests(t *testing.T) {
	const name, image = "db.v1.0.0", "registry.example.com/db:v1.0.0"
	header, err := proto.Marshal(&api.Bundle{
		CsvName: name, Version: "1.0.0", BundlePath: image,
		Properties: []*api.Property{{Type: "olm.package", Value: `{"packageName":"db","version":"1.0.0"}`}},
	})
	h.Check(t, err)
	loaded, err := catalog.Load(artifact.Index{
		Bundles:  []artifact.Bundle{{Name: name, Version: "1.0.0", Image: image, Message: artifact.Message{Header: artifact.Piece{Size: int32(len(header))}}}},
		Packages: []artifact.Package{{Name: "db", DefaultChannel: "stable", Bundles: []int{0}, Channels: []artifact.Channel{{Name: "stable", Entries: []artifact.Entry{{Name: name}}}}}},
	}, headerOnly(header))
	h.Check(t, err)
	members, findings := catalog.Assemble("test", []catalog.Part{{Repository: "db", Artifact: loaded}})
	if len(members) != 1 || len(findings) > 0 {
		t.Fatalf("%d packages, with the findings %+v", len(members), findings)
	}
	pkg, bundle := members[0], members[0].Bundles[0]

	if csv, err := bundle.CSV(); csv != nil || err != nil {
		t.Errorf("the CSV is %q: %v", csv, err)
	}
	if manifests, err := bundle.Manifests(); len(manifests) > 0 || err != nil {
		t.Errorf("the manifests are %q: %v", manifests, err)
	}
	if icon, err := pkg.Icon(); icon != nil || err != nil {
		t.Errorf("the icon is %v: %v", icon, err)
	}
	if message, err := bundle.AppendMessage(nil, true); !bytes.Equal(message, header) || bundle.MessageSize(true) != len(header) || err != nil {
		t.Errorf("the gRPC message is %q, announced as %d bytes: %v", message, bundle.MessageSize(true), err)
	}

	var written bytes.Buffer
	h.Check(t, pkg.WriteFBC(&written))
	fbc, err := declcfg.LoadReader(&written)
	h.Check(t, err)
	_, err = declcfg.ConvertToModel(*fbc)
	h.Check(t, err)
	if len(fbc.Bundles) != 1 || fbc.Bundles[0].Image != image || len(fbc.Bundles[0].Properties) != 1 {
		got, _ := json.Marshal(fbc.Bundles)
		t.Errorf("want one bundle with its image and its one property, got %s", got)
	}
}
