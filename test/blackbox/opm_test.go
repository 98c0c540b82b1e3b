package blackbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/proto"

	"catalogsync/catalog"
	"catalogsync/internal/demo/sample"
	h "catalogsync/test/harness"
)

// answer is one message of a reply, in a form that two servers can be compared by.
type answer struct{ pkg, csv, text string }

type question struct {
	name string
	ask  func(context.Context, *h.Client) ([]answer, error)
}

func bundleAnswer(b *api.Bundle) answer {
	b = proto.CloneOf(b)
	sum := func(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }
	b.CsvJson = sum(b.CsvJson)
	for i, object := range b.Object {
		b.Object[i] = sum(object)
	}
	slices.Sort(b.Object)
	return answer{b.PackageName, b.CsvName, b.String()}
}

func oneBundle(b *api.Bundle, err error) ([]answer, error) {
	if err != nil {
		return nil, err
	}
	return []answer{bundleAnswer(b)}, nil
}

func entryAnswers(entries []*api.ChannelEntry, err error) ([]answer, error) {
	var answers []answer
	for _, entry := range entries {
		answers = append(answers, answer{entry.PackageName, entry.BundleName, entry.String()})
	}
	return answers, err
}

// questionsAbout returns the eight calls that take arguments, with every argument that the bundle suggests.
func questionsAbout(b *api.Bundle) []question {
	var questions []question
	add := func(name string, ask func(context.Context, *h.Client) ([]answer, error)) {
		questions = append(questions, question{name, ask})
	}
	where := " " + b.PackageName + "/" + b.ChannelName
	add("GetPackage "+b.PackageName, func(ctx context.Context, c *h.Client) ([]answer, error) {
		pkg, err := c.GetPackage(ctx, &api.GetPackageRequest{Name: b.PackageName})
		if err != nil {
			return nil, err
		}
		return []answer{{pkg: pkg.Name, text: pkg.String()}}, nil
	})
	add("GetBundle "+b.CsvName+where, func(ctx context.Context, c *h.Client) ([]answer, error) {
		return oneBundle(c.GetBundle(ctx, &api.GetBundleRequest{PkgName: b.PackageName, ChannelName: b.ChannelName, CsvName: b.CsvName}))
	})
	add("GetBundleForChannel"+where, func(ctx context.Context, c *h.Client) ([]answer, error) {
		//nolint:staticcheck // Deprecated, but packageserver still calls it.
		return oneBundle(c.GetBundleForChannel(ctx, &api.GetBundleInChannelRequest{PkgName: b.PackageName, ChannelName: b.ChannelName}))
	})
	for _, name := range slices.Concat([]string{b.CsvName, b.Replaces}, b.Skips) {
		if name == "" {
			continue
		}
		add("GetBundleThatReplaces "+name+where, func(ctx context.Context, c *h.Client) ([]answer, error) {
			return oneBundle(c.GetBundleThatReplaces(ctx, &api.GetReplacementRequest{CsvName: name, PkgName: b.PackageName, ChannelName: b.ChannelName}))
		})
		add("GetChannelEntriesThatReplace "+name, func(ctx context.Context, c *h.Client) ([]answer, error) {
			return entryAnswers(h.Drain(c.GetChannelEntriesThatReplace(ctx, &api.GetAllReplacementsRequest{CsvName: name})))
		})
	}
	// opm reads every bundle for each of these, so one provided API of each bundle has to do.
	for _, gvk := range slices.Concat(b.ProvidedApis[:min(1, len(b.ProvidedApis))], b.RequiredApis) {
		name := strings.Join(apiNames([]*api.GroupVersionKind{gvk}), "")
		add("GetChannelEntriesThatProvide "+name, func(ctx context.Context, c *h.Client) ([]answer, error) {
			return entryAnswers(h.Drain(c.GetChannelEntriesThatProvide(ctx, &api.GetAllProvidersRequest{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind})))
		})
		add("GetLatestChannelEntriesThatProvide "+name, func(ctx context.Context, c *h.Client) ([]answer, error) {
			return entryAnswers(h.Drain(c.GetLatestChannelEntriesThatProvide(ctx, &api.GetLatestProvidersRequest{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind})))
		})
		add("GetDefaultBundleThatProvides "+name, func(ctx context.Context, c *h.Client) ([]answer, error) {
			return oneBundle(c.GetDefaultBundleThatProvides(ctx, &api.GetDefaultProviderRequest{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind}))
		})
	}
	return questions
}

func exportValidFBC(t *testing.T, daemon *h.Daemon) string {
	t.Helper()
	dir := t.TempDir()
	h.Run(t, 0, "export", "--config", daemon.Config, "--server", daemon.URL, "--catalog", ns, "--dir", dir)
	h.Exec(t, h.Opm(t), "validate", dir).Expect(t, 0)
	return dir
}

// wantAgreementWithOpm holds all ten calls against `opm serve` on our export, but for the CSVs that FBC cannot express.
func wantAgreementWithOpm(t *testing.T, daemon *h.Daemon, notInFBC ...string) {
	t.Helper()
	ours, opm := daemon.Dial(ns), h.ServeWithOpm(t, exportValidFBC(t, daemon))
	equal(t, "ListPackages", ours.Packages(), opm.Packages())
	texts := func(answers []answer, without []string) []string {
		var all []string
		for _, a := range answers {
			if !slices.Contains(without, a.csv) {
				all = append(all, a.text)
			}
		}
		return slices.Sorted(slices.Values(all))
	}
	listing := func(bundles []*api.Bundle) (answers []answer) {
		for _, b := range bundles {
			answers = append(answers, bundleAnswer(b))
		}
		return answers
	}
	bundles := ours.Bundles()
	equal(t, "ListBundles", texts(listing(bundles), notInFBC), texts(listing(opm.Bundles()), nil))

	asked := map[string]bool{}
	absent := &api.Bundle{PackageName: "absent", ChannelName: "absent", CsvName: "absent", ProvidedApis: []*api.GroupVersionKind{{Group: "absent", Version: "v1", Kind: "Absent"}}}
	for _, b := range append(bundles, absent) {
		for _, q := range questionsAbout(b) {
			if asked[q.name] {
				continue
			}
			asked[q.name] = true
			got, ourErr := q.ask(t.Context(), ours)
			want, opmErr := q.ask(t.Context(), opm)
			if len(got) > 0 && texts(got, notInFBC) == nil {
				equal(t, q.name, texts(want, nil), nil)
				continue
			}
			equal(t, q.name+" fails", ourErr != nil, opmErr != nil)
			if call, rest, _ := strings.Cut(q.name, " "); call == "GetBundleThatReplaces" && len(want) == 1 && got[0].csv != want[0].csv {
				// Where several bundles qualify, opm picks one at random.
				replaced, _, _ := strings.Cut(rest, " ")
				for _, name := range []string{got[0].csv, want[0].csv} {
					equal(t, name+" supersedes "+replaced, slices.ContainsFunc(bundles, func(other *api.Bundle) bool {
						return other.CsvName == name && other.ChannelName == b.ChannelName && catalog.Entry{Replaces: other.Replaces, Skips: other.Skips}.Supersedes(replaced)
					}), true)
				}
				continue
			}
			equal(t, q.name, texts(got, notInFBC), texts(want, nil))
		}
	}
	t.Logf("%d distinct calls agree", len(asked)+2)
}

func TestWhatFBCCannotExpressIsLeftOutOfItAlone(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	registry.Push(ns+"/upper", "1.0.0", edited(sample.New("upper", "1.0.0"), `packageName: "upper"`, `packageName: "Upper_Case"`))
	registry.Push(ns+"/loose", "1.0.0", edited(sample.New("loose", "1.0.0", "2.0.0"), `version: "1.0.0"`, `version: "v1.0"`))
	registry.Push(ns+"/twin", "1.0.0", edited(sample.New("twin", "1.0.0", "2.0.0"), `version: "1.0.0"`, `version: "2.0.0"`))
	registry.Push(ns+"/image", "1.0.0", edited(sample.New("image", "1.0.0"), "registry.example.com/samples/image", "REPLACE IMAGE"))
	registry.Push(ns+"/icon", "1.0.0", edited(sample.New("icon", "1.0.0"), "base64data: ", "base64data: not-base64-"))
	odd := sample.New("odd", "1.0.0", "2.0.0", "3.0.0")
	odd.Versions[2].Skips, odd.Versions[2].SkipRange = []string{"2.0.0"}, "newer than some"
	registry.PushOperator(ns, "1.0.0", odd)
	daemon := start(t, registry)

	names := func(client *h.Client) (all []string) {
		for _, b := range client.Bundles() {
			all = append(all, b.CsvName)
		}
		return all
	}
	inFBC := names(h.ServeWithOpm(t, exportValidFBC(t, daemon)))
	onlyGRPC := slices.DeleteFunc(names(daemon.Dial(ns)), func(name string) bool { return slices.Contains(inFBC, name) })
	equal(t, "what only gRPC serves", onlyGRPC, []string{"upper.v1.0.0", "loose.v1.0.0", "odd.v1.0.0", "twin.v1.0.0"})
	h.Contains(t, fmt.Sprint(daemon.Source(ns).Findings), "Upper_Case", "loose.v1.0.0", "odd.v1.0.0", "twin.v1.0.0", "newer than some")
}
