package approvals

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/report/pending"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func onPlatforms(amd64, arm64 v1.Image) v1.ImageIndex {
	entry := func(image v1.Image, architecture string) mutate.IndexAddendum {
		return mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}}
	}
	return mutate.AppendManifests(empty.Index, entry(amd64, "amd64"), entry(arm64, "arm64"))
}

// Each package has an approved 1.0.0, and a 1.1.0 whose image is out of the ordinary.
func TestOnlyWhatOLMWouldInstallPassesAReview(t *testing.T) {
	t.Parallel()
	i, unlisted := newIndex(t), ocitest.New(t)
	harmless := func(name string) v1.Image { return imageOf(t, name, plain("1.1.0")) }
	risky := func(name string) v1.Image { return imageOf(t, name, reading("1.1.0", "secrets")) }
	hidden := ocitest.Layer(t, []archive.File{{Path: "other/annotations.yaml", Data: []byte("annotations: {}")}})
	unlabelled := ocitest.Image(t, nil, ocitest.Layer(t, sample.Operator{Name: "unlabelled"}.Bundle(plain("1.1.0"), "stable")))
	cases := map[string]struct{ image, why string }{
		"platforms":  {i.Push("odd:1", onPlatforms(harmless("platforms"), harmless("platforms"))), ""},
		"unlabelled": {i.Push("odd:2", unlabelled), ""},
		"uneven":     {i.Push("odd:3", onPlatforms(harmless("uneven"), risky("uneven"))), "its platforms have different manifests"},
		"swapped":    {i.Push("odd:4", imageOf(t, "swapped", plain("1.0.0"))), `holds another bundle, "swapped.v1.0.0"`},
		"hiding":     {i.Push("odd:5", ocitest.Bundle(t, sample.Operator{Name: "hiding"}.Bundle(plain("1.1.0"), "stable"), hidden)), "a person must read the image"},
		"objects":    {i.Push("odd:6", risky("objects")), "new-rights"},
		"needy":      {i.Push("odd:7", harmless("needy")), "new-dependency"},
		"missing":    {i.Host + "/odd:8", "the tag of its image cannot be read"},
		"elsewhere":  {unlisted.Push("odd:1", harmless("elsewhere")), "add `- host: " + unlisted.Host + "`"},
	}
	approvals := ""
	for name, c := range cases {
		pkg := indexOf(t, i.Registry, name, plain("1.0.0"), plain("1.1.0"))
		approvals += approvalOf(pkg.Bundles[0].Name, pkg.Bundles[0].Image)
		switch name {
		case "objects":
			pkg.Bundles[1] = fbctest.Inline(name, "1.1.0").Bundles[0]
		case "needy":
			pkg.Bundles[1].Properties = append(pkg.Bundles[1].Properties, property.MustBuildPackageRequired("platforms", ">=1.0.0"))
		}
		pkg.Bundles[1].Image = c.image
		i.offer(pkg)
	}
	d := desk{t: t, config: h.WriteConfig(t, i.config()+approvals)}
	d.run("sync")
	waits := map[string]string{}
	for _, item := range parsed[pending.Report](t, d.run("pending", "-o", "json")).Waiting {
		waits[item.Package] = item.Message
	}
	for name, c := range cases {
		h.Contains(t, waits[name], c.why)
		h.Equal(t, "whether "+name+" waits", waits[name] != "", c.why != "")
	}
	h.Equal(t, "the requests to a host that is not listed", len(unlisted.TakeRequests()), 0)

	i.TakeRequests()
	d.run("sync")
	h.Equal(t, "the images that are fetched again", len(ocitest.Matching(i.TakeRequests(), "/manifests/sha256")), 0)
}

func TestMirrorsAreTriedFirst(t *testing.T) {
	t.Parallel()
	origin, cache := ocitest.New(t), ocitest.New(t)
	pkg := indexOf(t, origin, "kettle", plain("1.0.0"), plain("1.1.0"))
	origin.Push("index:v1", fbctest.ImageOf(t, pkg))
	mirrored := fmt.Sprintf("registries: [{host: %s, insecure: true, mirrors: [%s/copy]}]\n", origin.Host, cache.Host)
	config := mirrored + "sources:\n" + fbctest.ImageSource("up", origin.Host+"/index:v1") + prodUnder(whenRisky)
	config += approvalOf("kettle.v1.0.0", pkg.Bundles[0].Image)
	syncNewStore := func() {
		d := desk{t: t, config: h.WriteConfig(t, config)}
		d.run("sync")
		h.Contains(t, d.run("explain", "prod/kettle@1.1.0", "-o", "json"), `"served": true`)
	}
	syncNewStore()
	h.Contains(t, fmt.Sprint(cache.TakeRequests()), "/v2/copy/index/manifests/v1", "/v2/copy/bundles/kettle/manifests/sha256:")

	cache.Push("copy/index:v1", fbctest.ImageOf(t, pkg))
	for _, version := range chainOf("kettle", plain("1.0.0"), plain("1.1.0")).Versions {
		cache.Push("copy/bundles/kettle:v"+version.Version, imageOf(t, "kettle", version))
	}
	origin.TakeRequests()
	syncNewStore()
	h.Equal(t, "the requests to the origin", len(origin.TakeRequests()), 0)
}

func TestDoctorFetchesTheBundlesThatCouldShareAnAccount(t *testing.T) {
	t.Parallel()
	i := newIndex(t)
	subscriptions := ""
	for name, namespace := range map[string]string{"kettle": "team", "toaster": "team", "oven": "alone"} {
		pkg := fbctest.New(name, "1.0.0", "1.1.0")
		for n, version := range []string{"1.0.0", "1.1.0"} {
			files := sample.Operator{Name: name, ServiceAccount: "manager"}.Bundle(plain(version), "stable")
			pkg.Bundles[n].Image = i.Push(name+":v"+version, ocitest.Bundle(t, files))
		}
		i.offer(pkg)
		subscriptions += fmt.Sprintf("---\napiVersion: operators.coreos.com/v1alpha1\nkind: Subscription\nmetadata: {name: %s, namespace: %s}\n"+
			"spec: {name: %[1]s, channel: stable, source: up, sourceNamespace: olm}\n", name, namespace)
	}
	file := h.WriteFile(t, filepath.Join(t.TempDir(), "subscriptions.yaml"), subscriptions)
	d := h.StartDaemon(t, listing(i.Registry)+i.source())
	d.Settle("up")

	i.Break("", h.Reply(http.StatusForbidden, ""))
	h.Contains(t, h.Run(t, 0, "doctor", "-f", file, "--server", d.URL).Stdout, "Skipped the ServiceAccounts of package kettle", "403")
	i.SetFault(nil)
	check := func(flags ...string) {
		t.Helper()
		i.TakeRequests()
		h.Contains(t, h.Run(t, 1, slices.Concat([]string{"doctor", "-f", file}, flags)...).Stdout, "ServiceAccount team/manager: shared-service-account")
	}
	check("--server", d.URL)
	h.Equal(t, "the images fetched", len(ocitest.Matching(i.TakeRequests(), "/manifests/")), 2)
	d.Stop()
	check("--config", d.Config)
}
