package signatures

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestARestartAndAChangeOfKeysNeedNoNetwork(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		image, second, stranger := s.push("1.0.0"), ocitest.NewKey(t), ocitest.NewKey(t)
		s.Sign(s.key, ocitest.SigTag, image)
		s.Sign(second, ocitest.SigstoreBundle, image)
		d := s.start()
		s.Break("/v2/", refusal)
		d = d.Restart()
		h.Equal(t, "the head after a restart", d.Head("ops", "db"), "db.v1.0.0")

		d.Reload(s.config(ocitest.Verify(stranger.File)))
		expect(t, d, d.Settle("ops"), "", "signature-unchecked")
		d = d.Restart()
		h.Equal(t, "the head after a restart with the stranger's key", d.Head("ops", "db"), "")
		d.Reload(s.config(ocitest.Verify(stranger.File, second.File)))
		expect(t, d, d.Settle("ops"), "db.v1.0.0")
	})
}

func TestRotatingAKeyLeavesNoGap(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		image, next := s.push("1.0.0"), ocitest.NewKey(t)
		s.Sign(s.key, ocitest.SigTag, image)
		d := s.start()
		d.Reload(s.config(ocitest.Verify(s.key.File, next.File)))
		d.Settle("ops")
		s.Sign(next, ocitest.SigstoreBundle, image)
		d.Sync("ops")
		s.Break("/v2/", refusal)
		d.Reload(s.config(ocitest.Verify(next.File)))
		expect(t, d, d.Settle("ops"), "db.v1.0.0")
	})
}

func TestAWrongKeyEmptiesNoPublishedCatalogAndLetsNoOtherCopyIn(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		s.Sign(s.key, ocitest.SigTag, s.push("1.0.0"))
		unverified := fbctest.PathSource("other", h.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.New("db", "9.0.0"))))
		config := h.WriteConfig(t, s.config(ocitest.Verify(s.key.File), s.Publish("out/ops"))+unverified+"catalogs: [{name: prod, sources: [ops, other]}]\n")
		isPublished := func() bool {
			files, _ := s.Pull("out/ops:latest")
			return strings.Contains(fmt.Sprint(files), "db.v1.0.0")
		}
		h.Run(t, 0, "sync", "--config", config)

		h.WriteFile(t, s.key.File, ocitest.NewKey(t).PEM)
		h.Contains(t, h.Run(t, 1, "sync", "--all", "--config", config).Stdout, "admit nothing", "does not take package db from source other")
		h.Equal(t, "the package is still published", isPublished(), true)
		listing := h.Run(t, 0, "images", "--config", config, "--catalog", "prod")
		h.Equal(t, "what the derived catalog needs", listing.Stdout, "")
		h.Contains(t, listing.Stderr, "warning withheld")

		h.Exec(t, h.Binary(), "sync", "--allow-removals", "--config", config)
		h.Equal(t, "the package is published after the admin's leave", isPublished(), false)
	})
}

func TestNewContentInAKeyFileAppliesAndABrokenFileChangesNothing(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		s.Sign(s.key, ocitest.SigTag, s.push("1.0.0"))
		d := s.start()
		replace := func(text string) { h.Check(t, os.Rename(h.WriteFile(t, s.key.File+".new", text), s.key.File)) }
		replace(ocitest.NewKey(t).PEM)
		h.Eventually(t, "the package is withheld", func() bool { return d.Head("ops", "db") == "" })
		replace("")
		h.Eventually(t, "the empty file is reported", func() bool { return strings.Contains(d.Status().ConfigError, "verify.publicKeys[0]") })
		expect(t, d, d.Sync("ops"), "", "untrusted-signature")
		replace(s.key.PEM)
		h.Eventually(t, "the package is back", func() bool { return d.Head("ops", "db") == "db.v1.0.0" })
	})
}

func TestTurningVerifyOnWithholdsWhatIsStoredAndEmptiesNoExport(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		image, dir := s.push("1.0.0"), t.TempDir()
		d := h.StartDaemon(t, s.config())
		d.Settle("ops")
		export := func(code int) bool {
			h.Run(t, code, "export", "--config", d.Config, "--server", d.URL, "--catalog", "ops", "--dir", dir)
			_, err := os.Stat(filepath.Join(dir, "db", "catalogsync.json"))
			return err == nil
		}
		export(0)
		s.Break("/v2/", refusal)
		d.Reload(s.config(ocitest.Verify(s.key.File)))
		expect(t, d, d.Settle("ops"), "", "signature-unchecked")
		h.Equal(t, "the export keeps what is in doubt", export(1), true)

		s.SetFault(nil)
		expect(t, d, d.Sync("ops"), "", "unsigned-image")
		s.Sign(s.key, ocitest.SigstoreBundle, image)
		expect(t, d, d.Sync("ops"), "db.v1.0.0")
	})
}

func TestAKeyFileAsEditorsSaveItWorks(t *testing.T) {
	t.Parallel()
	s := scene{ocitest.New(t), t, kinds[0], ocitest.NewKey(t)}
	s.Sign(s.key, ocitest.SigTag, s.push("1.0.0"))
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s.key.PEM)
	h.Check(t, err)
	for name, text := range map[string]string{
		"CRLF and a mark": "\uFEFF" + strings.ReplaceAll(s.key.PEM, "\n", "\r\n"),
		"indented":        "  " + strings.ReplaceAll(s.key.PEM, "\n", "\n  "),
		"UTF-16":          utf16,
		"the second key":  "# ours\n" + ocitest.NewKey(t).PEM + "\n" + strings.TrimSpace(s.key.PEM),
	} {
		t.Run(name, func(t *testing.T) {
			file := h.WriteFile(t, filepath.Join(t.TempDir(), "cosign.pub"), text)
			h.Contains(t, h.Run(t, 0, "sync", "--config", h.WriteConfig(t, s.config(ocitest.Verify(file)))).Stdout, "+ db 1.0.0")
		})
	}
}

func TestCheckNamesWhatIsWrongWithTheKeys(t *testing.T) {
	t.Parallel()
	s := scene{ocitest.New(t), t, kinds[0], ocitest.NewKey(t)}
	holding := func(text string) string {
		return ocitest.Verify(h.WriteFile(t, filepath.Join(t.TempDir(), "cosign.pub"), text))
	}
	for _, c := range []struct{ setting, want string }{
		{"verify:", "verify.publicKeys is empty"},
		{`verify: {publicKeys: ""}`, "must be the path of a file"},
		{"verify: {publicKeys: }", "write [] to trust no key"},
		{"verify: {publicKeys: [" + s.key.File + "], signedAs: []}", "verify.signedAs is empty"},
		{"verify: {publicKeys: [" + s.key.File + "], signedAs: 'https://r.example.com/x'}", "verify.signedAs[0]"},
		{ocitest.Verify("absent.pub"), "no such file"},
		{ocitest.Verify(t.TempDir()), "not a file"},
		{holding("hello"), "no public key in PEM form"},
		{holding(s.key.PEM + s.key.PEM[:80]), "cut off or garbled"},
		{holding(strings.ReplaceAll(s.key.PEM, "PUBLIC", "ENCRYPTED SIGSTORE PRIVATE")), "a private key"},
	} {
		h.Contains(t, h.Run(t, 2, "check", "--config", h.WriteConfig(t, s.config(c.setting))).Stderr, c.want)
	}
	folder := "sources:\n" + ocitest.Entry("ops", "type: directory", "path: "+t.TempDir(), ocitest.Verify(s.key.File))
	h.Contains(t, h.Run(t, 2, "check", "--config", h.WriteConfig(t, folder)).Stderr, "is for images")
}

func TestADaemonReadsNoKeyFileThatOnlyAPlanNames(t *testing.T) {
	t.Parallel()
	s := scene{ocitest.New(t), t, kinds[0], ocitest.NewKey(t)}
	s.Sign(s.key, ocitest.SigTag, s.push("1.0.0"))
	d := s.start()
	next := h.WriteConfig(t, s.config(ocitest.Verify(ocitest.NewKey(t).File)))
	h.Contains(t, h.Run(t, 0, "plan", "--config", next, "--server", d.URL).Stdout, "reads no new key file")

	d.Stop()
	h.Check(t, os.Rename(next, d.Config))
	h.Contains(t, h.Run(t, 0, "plan", "--config", d.Config).Stdout, "- package db")
}
