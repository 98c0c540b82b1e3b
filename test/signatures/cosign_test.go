package signatures

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// cosign is the real program, with the key pairs `ours` and `theirs`.
type cosign struct{ *h.Shell }

func newCosign(t *testing.T) cosign {
	c := cosign{h.NewShell(t, h.Tool(t, "cosign", "install cosign 3"))}
	c.Env = append(c.Env, "COSIGN_PASSWORD=", "HOME="+t.TempDir())
	c.Run("cosign generate-key-pair --output-key-prefix ours; cosign generate-key-pair --output-key-prefix theirs")
	return c
}

func (c cosign) flags(key string, form ocitest.Form) string {
	return fmt.Sprintf("--yes --key %s.key --use-signing-config=false --tlog-upload=false --new-bundle-format=%t", key, form == ocitest.SigstoreBundle)
}

func (c cosign) sign(key string, form ocitest.Form, image string) {
	c.Run("cosign sign " + c.flags(key, form) + " " + image)
}

func (c cosign) attest(key string, form ocitest.Form, image string) {
	c.Run("echo '{}' > predicate.json; cosign attest --type custom --predicate predicate.json " + c.flags(key, form) + " " + image)
}

func TestOnlyWhatCosignSignedWithOurKeyIsServed(t *testing.T) {
	t.Parallel()
	withoutReferrers, _ := ocitest.StartDistribution(t)
	c := newCosign(t)
	for name, place := range map[string]struct {
		registry *ocitest.Registry
		form     ocitest.Form
		// tagEndings is how each tag that cosign adds ends, after the digest. The referrers API needs no tag.
		tagEndings []string
	}{
		"sig tag":                    {withoutReferrers, ocitest.SigTag, []string{".sig"}},
		"bundle by the fallback tag": {withoutReferrers, ocitest.SigstoreBundle, []string{""}},
		"bundle by referrers":        {ocitest.NewWithReferrers(t), ocitest.SigstoreBundle, nil},
	} {
		for _, k := range kinds {
			t.Run(name+", "+k.name, func(t *testing.T) {
				r, prefix, config := place.registry, strings.ReplaceAll(name+" "+k.name+" ", " ", "-"), "sources:\n"
				push := func(source, version string) string {
					config += k.source(r, prefix+source, ocitest.Verify(filepath.Join(c.Dir, "ours.pub")))
					return k.push(t, r, prefix+source, version)
				}
				signed := push("signed", "1.0.0")
				c.sign("ours", place.form, signed)
				c.sign("theirs", place.form, push("theirs", "2.0.0"))
				c.attest("ours", place.form, push("attested", "3.0.0"))
				r.Attach(push("copied", "4.0.0"), r.SignatureOf(place.form, signed))
				push("unsigned", "5.0.0")

				repository, digest, _ := strings.Cut(signed, "@sha256:")
				var endings []string
				for _, tag := range r.Tags(repository) {
					if ending, isAdded := strings.CutPrefix(tag, "sha256-"+digest); isAdded {
						endings = append(endings, ending)
					}
				}
				h.Equal(t, "the tags that cosign added", endings, place.tagEndings)

				d := h.StartDaemon(t, config)
				expect(t, d, d.Settle(prefix+"signed"), "db.v1.0.0")
				expect(t, d, d.Settle(prefix+"theirs"), "", "untrusted-signature")
				for _, source := range []string{"attested", "copied", "unsigned"} {
					expect(t, d, d.Settle(prefix+source), "", "unsigned-image")
				}
				h.Contains(t, d.Source(prefix + "copied").Findings[0].Message, "names another digest")
			})
		}
	}
}
