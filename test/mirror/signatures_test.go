package mirror

import (
	"net/http"
	"strings"
	"testing"

	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestARecheckCopiesTheSignaturesThatCameAfterTheImage(t *testing.T) {
	t.Parallel()
	m, key := newMirrored(t), ocitest.NewKey(t)
	m.offer("app", one("1.0.0"))
	own, operator := m.needs["app.v1.0.0"][0], m.needs["app.v1.0.0"][1]
	config := h.WriteConfig(t, m.config(m.to()))
	h.Run(t, 0, "sync", "--config", config)

	m.upstream.Sign(key, ocitest.SigTag, own)
	h.Run(t, 0, "sync", "--config", config, "--recheck")
	h.Equal(t, "the signature in the mirror", m.mirror.SignatureOf(ocitest.SigTag, m.direct(m.place(own))), m.upstream.SignatureOf(ocitest.SigTag, own))

	m.upstream.TakeRequests()
	m.front.TakeRequests()
	h.Run(t, 0, "sync", "--config", config, "--recheck")
	h.Equal(t, "what is pulled when nothing is new", ocitest.Matching(m.upstream.TakeRequests(), "GET ", "/manifests/sha256:"), []string{})
	h.Equal(t, "what is written when nothing is new", ocitest.Matching(m.front.TakeRequests(), "PUT "), []string{})

	m.upstream.Break("", h.Reply(http.StatusForbidden, "no"))
	h.Contains(t, h.Run(t, 0, "sync", "--config", config, "--recheck").Stdout, "mirrored 2 of 2 images")
	m.upstream.SetFault(nil)

	d := h.StartDaemonAt(t, config)
	m.upstream.Sign(key, ocitest.SigstoreBundle, operator)
	d.Sync("up")
	referrers := strings.Replace(m.direct(m.place(operator)), "@sha256:", ":sha256-", 1)
	h.Eventually(t, "the mirror lists the signature", func() bool { return m.mirror.Has(referrers) })
}
