package harness

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/operator-registry/alpha/property"
	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/proto"

	"catalogsync/catalog"
)

// Answer is one message of a reply, in a form that two servers can be compared by.
type Answer struct{ Package, csv, text string }

// Question is one call with its arguments.
type Question struct {
	Name string
	Ask  func(context.Context, *Client) ([]Answer, error)
}

func bundleAnswer(b *api.Bundle) Answer {
	b = proto.CloneOf(b)
	sum := func(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }
	b.CsvJson = sum(b.CsvJson)
	for i, object := range b.Object {
		b.Object[i] = sum(object)
	}
	slices.Sort(b.Object)
	return Answer{b.PackageName, b.CsvName, b.String()}
}

func (c *Client) oneBundle(b *api.Bundle, err error) ([]Answer, error) {
	if err != nil {
		return nil, err
	}
	if c.byMetadata && b.BundlePath != "" && len(b.Object) == 1 {
		var csv v1alpha1.ClusterServiceVersion
		err = json.Unmarshal([]byte(b.CsvJson), &csv)
		b.CsvJson = fmt.Sprintf("%s %s %s", csv.Name, csv.Spec.Version, property.MustBuildCSVMetadata(csv).Value)
		b.Object[0] = b.CsvJson
	}
	return []Answer{bundleAnswer(b)}, err
}

// ByMetadata makes the client's answers keep only a CSV's name, version and olm.csv.metadata, where the bundle has an image.
// That is all that FBC holds of such a CSV, so opm makes up the rest, while a daemon that has the real one serves it.
func (c *Client) ByMetadata() *Client {
	c.byMetadata = true
	return c
}

func entryAnswers(entries []*api.ChannelEntry, err error) ([]Answer, error) {
	var answers []Answer
	for _, entry := range entries {
		answers = append(answers, Answer{entry.PackageName, entry.BundleName, entry.String()})
	}
	return answers, err
}

// QuestionsAbout returns the eight calls that take arguments, with every argument that the bundle suggests.
func QuestionsAbout(b *api.Bundle) []Question {
	var questions []Question
	add := func(name string, ask func(context.Context, *Client) ([]Answer, error)) {
		questions = append(questions, Question{name, ask})
	}
	where := " " + b.PackageName + "/" + b.ChannelName
	add("GetPackage "+b.PackageName, func(ctx context.Context, c *Client) ([]Answer, error) {
		pkg, err := c.GetPackage(ctx, &api.GetPackageRequest{Name: b.PackageName})
		if err != nil {
			return nil, err
		}
		return []Answer{{Package: pkg.Name, text: pkg.String()}}, nil
	})
	add("GetBundle "+b.CsvName+where, func(ctx context.Context, c *Client) ([]Answer, error) {
		return c.oneBundle(c.GetBundle(ctx, &api.GetBundleRequest{PkgName: b.PackageName, ChannelName: b.ChannelName, CsvName: b.CsvName}))
	})
	add("GetBundleForChannel"+where, func(ctx context.Context, c *Client) ([]Answer, error) {
		//nolint:staticcheck // Deprecated, but packageserver still calls it.
		return c.oneBundle(c.GetBundleForChannel(ctx, &api.GetBundleInChannelRequest{PkgName: b.PackageName, ChannelName: b.ChannelName}))
	})
	for _, name := range slices.Concat([]string{b.CsvName, b.Replaces}, b.Skips) {
		if name == "" {
			continue
		}
		add("GetBundleThatReplaces "+name+where, func(ctx context.Context, c *Client) ([]Answer, error) {
			return c.oneBundle(c.GetBundleThatReplaces(ctx, &api.GetReplacementRequest{CsvName: name, PkgName: b.PackageName, ChannelName: b.ChannelName}))
		})
		add("GetChannelEntriesThatReplace "+name, func(ctx context.Context, c *Client) ([]Answer, error) {
			return entryAnswers(Drain(c.GetChannelEntriesThatReplace(ctx, &api.GetAllReplacementsRequest{CsvName: name})))
		})
	}
	// opm reads every bundle for each of these, so one provided API of each bundle has to do.
	for _, gvk := range slices.Concat(b.ProvidedApis[:min(1, len(b.ProvidedApis))], b.RequiredApis) {
		name := gvk.Group + "/" + gvk.Version + "/" + gvk.Kind
		add("GetChannelEntriesThatProvide "+name, func(ctx context.Context, c *Client) ([]Answer, error) {
			return entryAnswers(Drain(c.GetChannelEntriesThatProvide(ctx, &api.GetAllProvidersRequest{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind})))
		})
		add("GetLatestChannelEntriesThatProvide "+name, func(ctx context.Context, c *Client) ([]Answer, error) {
			return entryAnswers(Drain(c.GetLatestChannelEntriesThatProvide(ctx, &api.GetLatestProvidersRequest{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind})))
		})
		add("GetDefaultBundleThatProvides "+name, func(ctx context.Context, c *Client) ([]Answer, error) {
			return c.oneBundle(c.GetDefaultBundleThatProvides(ctx, &api.GetDefaultProviderRequest{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind}))
		})
	}
	return questions
}

// AgreeWithOpm holds all ten calls against `opm serve`, but for the CSVs that FBC cannot express.
func AgreeWithOpm(t testing.TB, ours, opm *Client, notInFBC ...string) {
	t.Helper()
	Equal(t, "ListPackages", ours.Packages(), opm.Packages())
	texts := func(answers []Answer, without []string) []string {
		var all []string
		for _, a := range answers {
			if !slices.Contains(without, a.csv) {
				all = append(all, a.text)
			}
		}
		return slices.Sorted(slices.Values(all))
	}
	listing := func(bundles []*api.Bundle) (answers []Answer) {
		for _, b := range bundles {
			answers = append(answers, bundleAnswer(b))
		}
		return answers
	}
	bundles := ours.Bundles()
	Equal(t, "ListBundles", texts(listing(bundles), notInFBC), texts(listing(opm.Bundles()), nil))

	asked := map[string]bool{}
	absent := &api.Bundle{PackageName: "absent", ChannelName: "absent", CsvName: "absent", ProvidedApis: []*api.GroupVersionKind{{Group: "absent", Version: "v1", Kind: "Absent"}}}
	for _, b := range append(bundles, absent) {
		for _, q := range QuestionsAbout(b) {
			if asked[q.Name] {
				continue
			}
			asked[q.Name] = true
			got, ourErr := q.Ask(t.Context(), ours)
			want, opmErr := q.Ask(t.Context(), opm)
			if len(got) > 0 && texts(got, notInFBC) == nil {
				Equal(t, q.Name, texts(want, nil), nil)
				continue
			}
			Equal(t, q.Name+" fails", ourErr != nil, opmErr != nil)
			if call, rest, _ := strings.Cut(q.Name, " "); call == "GetBundleThatReplaces" && len(want) == 1 && got[0].csv != want[0].csv {
				// Where several bundles qualify, opm picks one at random.
				replaced, _, _ := strings.Cut(rest, " ")
				for _, name := range []string{got[0].csv, want[0].csv} {
					Equal(t, name+" supersedes "+replaced, slices.ContainsFunc(bundles, func(other *api.Bundle) bool {
						return other.CsvName == name && other.ChannelName == b.ChannelName && catalog.Entry{Replaces: other.Replaces, Skips: other.Skips}.Supersedes(replaced)
					}), true)
				}
				continue
			}
			Equal(t, q.Name, texts(got, notInFBC), texts(want, nil))
		}
	}
	t.Logf("%d distinct calls agree", len(asked)+2)
}
