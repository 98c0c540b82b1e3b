package mirror

import (
	"net/http"
	"testing"

	h "catalogsync/test/harness"
)

func TestANewStoreIsNotReadyBeforeItHasLookedAtTheMirror(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	m.offer("app", one("1.0.0"))
	synced(t, m.config(m.to()))
	release := make(chan struct{})
	m.front.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		select {
		case <-release:
		case <-request.Context().Done():
		}
		registry.ServeHTTP(w, request)
	})
	d := h.StartDaemon(t, m.config(m.to()))
	d.Settle("up")
	isReady := func() bool {
		code, _, _ := d.Do(http.MethodGet, "/readyz")
		return code == http.StatusOK
	}
	h.Equal(t, "it is ready before the mirror answers", isReady(), false)
	close(release)
	h.Eventually(t, "it is ready", isReady)
	h.Equal(t, "the bundles once it is ready", len(bundlesServed(d)), 1)
}

func TestANewStoreKeepsATagThatOnlyTheMirrorHas(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	m.upstream.Push("operands/db:1", m.randomImage())
	m.offer("app", one("1.0.0"), m.upstream.Host+"/operands/db:1")
	synced(t, m.config(m.to()))
	// What somebody else has put under a tag is no copy of the source's image.
	foreign := m.upstream.Host + "/operands/other:1"
	m.mirror.Push(m.direct(m.place(foreign)), m.randomImage())
	m.offer("other", one("1.0.0"), foreign)
	m.upstream.Break("/operands/", h.Reply(http.StatusNotFound, "gone"))

	config := h.WriteConfig(t, m.config(m.to()))
	h.Contains(t, h.Run(t, 1, "sync", "--config", config).Stdout, "not mirrored: "+foreign)
	exported := bundlesExported(t, config, "prod")
	h.Equal(t, "the export", exported, map[string]string{"app.v1.0.0": m.place(m.needs["app.v1.0.0"][0])})
	m.expectWhole("the export", exported)
}
