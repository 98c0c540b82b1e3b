package observe

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"sigs.k8s.io/yaml"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
)

// Each of these would leave a mark in the window if a browser took it for markup.
const (
	hostileText = `"></title></pre><script>window.ran=1</script><img class=planted src=x onerror="window.ran=1">`
	hostileName = `"><img class=planted src=x onerror="window.ran=1">?#%$(id)`
	hostileIcon = `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="top.ran=1"><script>top.ran=1</script></svg>`
)

func getGraphs(t *testing.T, d *harness.Daemon) []status.Graphs {
	var graphs []status.Graphs
	harness.Check(t, json.Unmarshal([]byte(d.Get("/api/v1/graphs")), &graphs))
	return graphs
}

func startHostile(t *testing.T) *harness.Daemon {
	registry := harness.NewRegistry(t)
	operator := sample.Operator{
		Name: "hostile", DisplayName: hostileText, Summary: hostileText + strings.Repeat("W", 300), IconSVG: hostileIcon,
		Channels: []sample.Channel{{Name: hostileName, Head: "1.0.0"}, {Name: "4.10", Head: "1.0.0"}},
		Versions: []sample.Version{
			{Version: "1.0.0", Replaces: hostileText, Skips: []string{hostileName}, SkipRange: hostileText, Reads: []string{hostileText}},
		},
	}
	registry.PushOperator("main", "1.0.0", operator)
	operator.Name, operator.IconSVG = hostileName, "<html><script>window.ran=1</script></html>"
	registry.Push("main/named", "1.0.0", sample.Pack("top", operator.Files()))
	registry.Push("main/dots", "1.0.0", sample.Pack("top", sample.New("..", "1.0.0").Files()))
	d := harness.StartDaemon(t, "sources:\n"+registry.Source("main"))
	if d.Settle("main"); d.Catalog("main").Packages != 3 {
		t.Fatalf("not all are served: %+v", d.Source("main"))
	}
	return d
}

func TestHostileTextStaysText(t *testing.T) {
	b, d := newBrowser(t), startHostile(t)
	b.look(phone, "dark")
	inert := func(name, shown string) {
		t.Helper()
		harness.Contains(t, b.text(), shown)
		b.checkLayout("hostile-" + name)
		if b.expect("script, .planted"); evaluate[bool](b, `"ran" in window`) {
			t.Errorf("a script ran on the page %s", name)
		}
	}
	b.open(d.URL)
	inert("front", hostileName)
	b.search(".bar input", hostileText)
	inert("search", hostileText)
	b.click(".package")
	inert("package", hostileText)
	b.expect(".hero h1 > bdi", hostileText)

	var subscription v1alpha1.Subscription
	harness.Check(t, yaml.UnmarshalStrict([]byte(b.texts("#subscription")[0]), &subscription))
	if spec := subscription.Spec; spec.Package != hostileName || spec.Channel != hostileName || strings.Contains(b.texts("#subscription")[0], "$") {
		t.Errorf("the Subscription to copy is %s", b.texts("#subscription"))
	}
	b.click(".channels tr:last-child a")
	harness.Contains(t, b.text(), `channel: "4.10"`)
	b.click(".versions .head a")
	inert("version", hostileText)
	b.search(".compare input", hostileText)
	inert("comparison", "no such version")

	for name, path := range map[string]string{"icon": "/catalogs/main/packages/hostile", "source": "/not-served?cause=warning", "history": "/history", "missing": "/catalogs/" + url.PathEscape(hostileName)} {
		b.open(d.URL + path)
		inert(name, "onerror")
	}
	b.open(d.URL + "/catalogs/main?q=dots")
	b.click(".package")
	b.expect(".hero h1 > bdi", "..")
	b.click(".versions .head a")
	b.expect("h1 bdi", "..")

	planted := `(() => { const s = document.createElement("script"); s.textContent = "window.ran=1"; document.body.append(s); return "ran" in window })()`
	if evaluate[bool](b, planted) {
		t.Error("the page's policy lets a script run")
	}
}

func TestIconsAreNeverDocuments(t *testing.T) {
	d := startHostile(t)
	for name, own := range map[string]bool{"hostile": true, hostileName: false} {
		path := "/catalogs/main/packages/" + url.PathEscape(name) + "/icon"
		_, header, body := d.Do(http.MethodGet, path)
		if header.Get("Content-Type") != "image/svg+xml" || strings.Contains(body, "<script>") != own {
			t.Errorf("the icon of %s is %s: %s", name, header.Get("Content-Type"), body)
		}
		harness.Contains(t, header.Get("Content-Security-Policy"), "sandbox;", "default-src 'none'")
		harness.Contains(t, header.Get("Content-Disposition"), "attachment")
		harness.Contains(t, header.Get("X-Content-Type-Options"), "nosniff")
		if code, _, _ := d.Do(http.MethodGet, path, "If-None-Match", header.Get("ETag")); code != http.StatusNotModified {
			t.Errorf("a known icon gives %d", code)
		}
	}
}
