package signatures

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/internal/signature"
	"catalogsync/internal/status"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
	"catalogsync/test/sigstoretest"
)

const workflow = "https://git.example.com/team/db/release.yml@refs/tags/"

var anyRelease = []string{workflow + "v*"}

// release pushes a version, and signs it as the workflow of its tag.
func (s scene) release(instance *sigstoretest.Instance, form ocitest.Form, version string) {
	image := s.push(version)
	s.Attach(image, instance.Sign(sigstoretest.Signer{Subject: workflow + "v" + version}, form, image))
}

func TestWhatCosignSignsWithoutAKeyIsServed(t *testing.T) {
	t.Parallel()
	instance, r := sigstoretest.New(t), ocitest.NewWithReferrers(t)
	url, token := instance.Serve(workflow + "v1.0.0")
	shell := h.NewShell(t, h.Tool(t, "cosign", "install cosign 3"))
	// cosign would otherwise ask the public instance for its root.
	shell.Env = append(shell.Env, "HOME="+t.TempDir(), "TUF_MIRROR="+url)
	service := "url=" + url + ",api-version=1,start-time=2020-01-01T00:00:00Z,operator=example.com"
	shell.Run(fmt.Sprintf("cosign signing-config create --fulcio %s --rekor %[1]s --rekor-config ANY --out services.json", service))
	for name, flags := range map[string]string{
		"bundle":  "--signing-config services.json --trusted-root " + instance.RootFile,
		"sig-tag": fmt.Sprintf("--new-bundle-format=false --use-signing-config=false --insecure-skip-verify --fulcio-url %s --rekor-url %[1]s", url),
	} {
		k := kinds[1]
		shell.Run(fmt.Sprintf("cosign sign --yes --identity-token %s %s %s", token, flags, k.push(t, r, name, "1.0.0")))
		trusting := func(subject string) string {
			return h.WriteConfig(t, "sources:\n"+k.source(r, name, instance.Verify([]string{subject})))
		}
		h.Contains(t, h.Run(t, 0, "sync", "--config", trusting(workflow+"v*")).Stdout, "+ db 1.0.0")
		h.Contains(t, h.Run(t, 1, "sync", "--config", trusting(workflow+"v2.*")).Stdout, "its signer is "+workflow+"v1.0.0")
	}
}

func TestAChangeOfIdentityOrRootAppliesWithNoNetwork(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		instance, other := sigstoretest.New(t), sigstoretest.New(t)
		s.release(instance, ocitest.SigTag, "1.0.0")
		d := h.StartDaemon(t, s.config(instance.Verify(anyRelease)))
		expect(t, d, d.Settle("ops"), "db.v1.0.0")
		s.release(other, ocitest.SigstoreBundle, "2.0.0")
		expect(t, d, d.Sync("ops"), "db.v1.0.0", "untrusted-signature")

		s.Break("/v2/", refusal)
		d = d.Restart()
		h.Equal(t, "the head after a restart", d.Head("ops", "db"), "db.v1.0.0")
		for _, withdrawn := range []string{instance.Verify([]string{workflow + "v3.*"}), instance.Verify(nil), "verify: {identities: []}"} {
			d.Reload(s.config(withdrawn))
			h.Equal(t, "the head under "+withdrawn, d.Head("ops", "db"), "")
		}
		d.Reload(s.config(instance.Verify(anyRelease)))
		h.Equal(t, "the head once the identity is back", d.Head("ops", "db"), "db.v1.0.0")

		h.Check(t, os.Rename(sigstoretest.New(t).RootFile, instance.RootFile))
		h.Eventually(t, "new content in the root's file withholds the package", func() bool { return d.Head("ops", "db") == "" })
	})
}

func TestABrokenRootAdmitsNothingNewAndLosesNothing(t *testing.T) {
	t.Parallel()
	s, instance := scene{ocitest.New(t), t, kinds[0], nil}, sigstoretest.New(t)
	s.release(instance, ocitest.SigstoreBundle, "1.0.0")
	d := h.StartDaemon(t, s.config(instance.Verify(anyRelease)))
	d.Settle("ops")
	h.WriteFile(t, instance.RootFile, "")
	h.Eventually(t, "the empty file is reported", func() bool { return strings.Contains(d.Status().ConfigError, "verify.trustedRoot") })
	s.release(instance, ocitest.SigstoreBundle, "2.0.0")
	h.Equal(t, "the phase", d.Sync("ops").Phase, status.Failed)
	h.Equal(t, "the head", d.Head("ops", "db"), "db.v1.0.0")
	h.WriteFile(t, instance.RootFile, sigstoretest.Root(instance))
	h.Eventually(t, "the new image is served", func() bool { return d.Head("ops", "db") == "db.v2.0.0" })
}

func TestARetainedBundleOutlivesANewAuthorityAndNotItsOwn(t *testing.T) {
	t.Parallel()
	s, instance, next := scene{ocitest.New(t), t, kinds[1], nil}, sigstoretest.New(t), sigstoretest.New(t)
	s.release(instance, ocitest.SigTag, "1.0.0")
	config := h.WriteConfig(t, s.config(instance.Verify(anyRelease))+"catalogs: [{name: prod, sources: [ops], rules: [{package: '*', minAge: 1h}]}]\n")
	servedWith := func(instances ...*sigstoretest.Instance) string {
		h.WriteFile(t, instance.RootFile, sigstoretest.Root(instances...))
		h.Run(t, 0, "sync", "--config", config)
		d := h.StartDaemonAt(t, config)
		defer d.Stop()
		return d.Head("prod", "db")
	}
	h.Equal(t, "the first head", servedWith(instance), "db.v1.0.0")
	s.release(instance, ocitest.SigTag, "2.0.0")
	s.release(next, ocitest.SigTag, "2.0.0")
	h.Equal(t, "the head while the next version waits", servedWith(instance), "db.v1.0.0")
	h.Equal(t, "the head once the root has another authority", servedWith(instance, next), "db.v1.0.0")
	h.Equal(t, "the head once its own authority has gone", servedWith(next), "")
}

func TestADaemonPlansOtherIdentitiesAndReadsNoOtherRoot(t *testing.T) {
	t.Parallel()
	s, instance := scene{ocitest.New(t), t, kinds[0], nil}, sigstoretest.New(t)
	s.release(instance, ocitest.SigTag, "1.0.0")
	d := h.StartDaemon(t, s.config(instance.Verify(anyRelease)))
	d.Settle("ops")
	plan := func(setting string) string {
		return h.Run(t, 0, "plan", "--config", h.WriteConfig(t, s.config(setting)), "--server", d.URL).Stdout
	}
	h.Contains(t, plan(instance.Verify([]string{"ann@example.com"})), "- package db")
	h.Contains(t, plan(sigstoretest.New(t).Verify(anyRelease)), "reads no new key file or trusted root")
}

func TestTheStatusTheHistoryAndThePagesNameTheSigner(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		instance := sigstoretest.New(t)
		s.Sign(s.key, ocitest.SigTag, s.push("1.0.0"))
		d := h.StartDaemon(t, s.config(instance.Verify(anyRelease, "publicKeys: ["+s.key.File+"]"))+"catalogs: [{name: prod, sources: [ops]}]\n")
		key := signature.Signer{KeyFile: "cosign.pub", Fingerprint: s.key.Fingerprint}
		pattern := signature.Signer{Issuer: sigstoretest.Issuer, Subject: anyRelease[0]}
		h.Equal(t, "the first signers", d.Settle("ops").Signers, []status.Signer{{Signer: key, Bundles: 1}, {Signer: pattern}})

		s.release(instance, ocitest.SigstoreBundle, "2.0.0")
		exact := workflow + "v2.0.0"
		h.Equal(t, "the later signers", d.Sync("ops").Signers, []status.Signer{{Signer: key}, {Signer: pattern, Bundles: 1, Subjects: []string{exact}}})
		h.Contains(t, h.Run(t, 0, "status", "--server", d.URL).Stdout, key.String()+": 0 bundles", pattern.String()+": 1 bundle", exact)
		h.Contains(t, d.Get("/sources/ops"), "cosign.pub", key.Fingerprint, anyRelease[0], exact)

		// The history goes on naming a key that has been withdrawn.
		d.Reload(s.config(instance.Verify(anyRelease)) + "catalogs: [{name: prod, sources: [ops]}]\n")
		d = d.Restart()
		for _, name := range []string{"ops", "prod"} {
			h.Contains(t, d.Get("/api/v1/history?catalog="+name), key.Fingerprint, exact)
			h.Contains(t, d.Get("/history?catalog="+name), "db.v1.0.0, signed by "+key.String(), "db.v2.0.0, signed by "+exact)
		}
	})
}

func TestCheckNamesWhatIsWrongWithTheIdentities(t *testing.T) {
	t.Parallel()
	s, instance := scene{ocitest.New(t), t, kinds[0], ocitest.NewKey(t)}, sigstoretest.New(t)
	root, identity := "trustedRoot: "+instance.RootFile, "identities: [{issuer: 'https://accounts.example.com', subject: ann@example.com}]"
	for _, c := range []struct{ setting, want string }{
		{"verify: {identities: }", "verify.identities is empty"},
		{"verify: {" + root + "}", "verify.identities is empty"},
		{"verify: {" + root + ", publicKeys: [" + s.key.File + "]}", "verify.identities is empty"},
		{"verify: {" + root + ", " + identity + ", publicKeys: }", "verify.publicKeys is empty"},
		{"verify: {" + identity + "}", "verify.trustedRoot: must be the path"},
		{"verify: {trustedRoot: absent.json, " + identity + "}", "no such file"},
		{"verify: {trustedRoot: " + s.key.File + ", " + identity + "}", "not one whole trusted root"},
		{"verify: {" + root + ", identities: [{subject: ann@example.com}]}", "identities[0].issuer"},
		{"verify: {" + root + ", identities: [~]}", "identities[0].subject"},
		{instance.Verify([]string{"*@*"}), "anybody can sign"},
		{instance.Verify([]string{"https://git.example.com/team/.*"}), "regular expression"},
	} {
		h.Contains(t, h.Run(t, 2, "check", "--config", h.WriteConfig(t, s.config(c.setting))).Stderr, c.want)
	}
	folder := "sources:\n" + ocitest.Entry("ops", "type: directory", "path: "+t.TempDir(), instance.Verify(anyRelease))
	h.Contains(t, h.Run(t, 2, "check", "--config", h.WriteConfig(t, folder)).Stderr, "is for images")

	beside := h.WriteConfig(t, s.config("verify: {trustedRoot: trusted_root.json, "+identity+"}"))
	h.WriteFile(t, filepath.Join(filepath.Dir(beside), "trusted_root.json"), sigstoretest.Root(instance))
	h.Run(t, 0, "check", "--config", beside)
}
