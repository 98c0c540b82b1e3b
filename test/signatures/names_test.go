package signatures

import (
	"net/http"
	"strings"
	"testing"

	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func signedAs(keyFile, name string) string {
	return "verify: {publicKeys: [" + keyFile + "], signedAs: [" + name + "]}"
}

func TestASignatureUnderAnotherNameDoesNotCount(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		image := s.push("1.0.0")
		_, digest, _ := strings.Cut(image, "@")
		sign := func(name string) { s.Attach(image, s.key.Sign(ocitest.SigTag, name+"@"+digest)) }
		sign("vendor.example.com/certified-beta")
		d := s.start()
		expect(t, d, d.Source("ops"), "db.v1.0.0")

		d.Reload(s.config(signedAs(s.key.File, "vendor.example.com/certified")))
		expect(t, d, d.Sync("ops"), "", "untrusted-signature")
		h.Contains(t, d.Source("ops").Findings[0].Message, "vendor.example.com/certified-beta", "verify.signedAs")
		sign("vendor.example.com/certified:v4")
		expect(t, d, d.Sync("ops"), "db.v1.0.0")

		for name, head := range map[string]string{"": "db.v1.0.0", "/certified:v4": "db.v1.0.0", "/certified:v5": "", "/cert": ""} {
			d.Reload(s.config(signedAs(s.key.File, "vendor.example.com"+name)))
			d.Sync("ops")
			h.Equal(t, "the head under vendor.example.com"+name, d.Head("ops", "db"), head)
		}
	})
}

func TestABundleHasNoNameToCheck(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		s.Sign(s.key, ocitest.SigstoreBundle, s.push("1.0.0"))
		d := h.StartDaemon(t, s.config(signedAs(s.key.File, s.Host)))
		expect(t, d, d.Settle("ops"), "", "untrusted-signature")
		h.Contains(t, d.Source("ops").Findings[0].Message, "--new-bundle-format=false")
	})
}

func TestAny404MeansThatThereIsNoSignature(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		s.push("1.0.0")
		for _, body := range []string{"", `{"code":"404"}`, "Not found\r\n"} {
			s.Break("/manifests/sha256-", h.Reply(http.StatusNotFound, body))
			d := s.start()
			expect(t, d, d.Source("ops"), "", "unsigned-image")
		}
	})
}
