package holds

import (
	"net/http"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

func TestALaterSourceDoesNotStandInForOneThatWasNeverRead(t *testing.T) {
	t.Parallel()
	private := h.NewRegistry(t)
	private.PushOperator("private", "1.0.0", sample.New("a", "1.0.0"))
	private.Break("", h.Reply(http.StatusBadRequest, "down"))
	public := newIndexFolder(t, fbctest.New("a", "9.0.0"), fbctest.New("b", "1.0.0"))
	d := h.StartDaemon(t, "sources:\n"+private.Source("private")+fbctest.PathSource("public", public.dir)+
		"catalogs:\n  - {name: dev, sources: [private, public]}\n  - {name: prod, sources: [dev]}\n")
	d.Settle("private")
	d.Settle("public")

	for _, name := range []string{"dev", "prod"} {
		h.Equal(t, "what "+name+" serves", listedBy(d, name), nil)
		h.Contains(t, h.Run(t, 0, "explain", name+"/a", "--server", d.URL).Stdout, "source private comes earlier and has never been read")
	}
	h.Equal(t, "what waits", briefly(askPending(t, "--server", d.URL).Waiting), []string{"dev a notSynced", "dev b notSynced"})
	h.Equal(t, "the metric", d.Metric(`catalogsync_catalog_waiting{catalog="dev",reason="notSynced"}`), 2)

	private.SetFault(nil)
	h.Run(t, 0, "trigger", "prod", "--server", d.URL)
	d.Settle("private")
	h.Equal(t, "what prod serves", listedBy(d, "prod"), []string{"a.v1.0.0", "b.v1.0.0"})
	h.Equal(t, "what waits", briefly(askPending(t, "--server", d.URL).Waiting), nil)
}

func TestEachChannelCanHaveItsOwnRange(t *testing.T) {
	t.Parallel()
	pkg := fbctest.New("a", "1.0.0", "1.1.0", "2.0.0", "2.1.0")
	all := pkg.Channels[0].Entries
	pkg.Channels = append(pkg.Channels, fbctest.Channel{Name: "v1", Entries: all[:2]}, fbctest.Channel{Name: "fast", Entries: all})
	d := newIndexFolder(t, pkg).serve(`
  - name: prod
    sources: [up]
    rules:
      - {package: a, channels: [stable, v1]}
      - {package: a, inChannels: [stable], versions: ">=2.1.0"}
      - {package: a, inChannels: [v1], versions: "<1.1.0"}
  - name: mistaken
    sources: [up]
    rules:
      - {package: a, channels: [stable], versions: ">=2.1.0"}
      - {package: a, channels: [v1], versions: "<1.1.0"}
`)
	served := map[string][]string{}
	for _, bundle := range d.Dial("prod").Bundles() {
		served[bundle.ChannelName] = append(served[bundle.ChannelName], bundle.Version)
	}
	h.Equal(t, "the channels", served, map[string][]string{"stable": {"2.1.0"}, "v1": {"1.0.0"}})
	h.Contains(t, h.Run(t, 0, "explain", "mistaken/a", "--server", d.URL).Stdout, "give each its own filters with `inChannels`")
}
