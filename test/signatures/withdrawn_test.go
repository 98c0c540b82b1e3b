package signatures

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestAKeyThatMayHaveBeenWithdrawnAdmitsNothingNewAndLosesNothing(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(s scene, d *h.Daemon){
		"an empty file":        func(s scene, _ *h.Daemon) { h.WriteFile(s.t, s.key.File, "") },
		"half a file":          func(s scene, _ *h.Daemon) { h.WriteFile(s.t, s.key.File, s.key.PEM[:80]) },
		"a deleted file":       func(s scene, _ *h.Daemon) { h.Check(s.t, os.Remove(s.key.File)) },
		"a wrong path":         func(s scene, d *h.Daemon) { editFile(s.t, d.Config, s.key.File, "absent.pub") },
		"a list with no entry": func(s scene, d *h.Daemon) { editFile(s.t, d.Config, "["+s.key.File+"]", "") },
	} {
		t.Run(name, func(t *testing.T) {
			forEachKind(t, func(t *testing.T, s scene) {
				s.Sign(s.key, ocitest.SigTag, s.push("1.0.0"))
				d := s.start()
				sound, err := os.ReadFile(d.Config)
				h.Check(t, err)
				damage(s, d)
				h.Eventually(t, "the config is refused", func() bool { return d.Status().ConfigError != "" })
				s.Sign(s.key, ocitest.SigTag, s.push("2.0.0"))
				source := d.Sync("ops")
				h.Equal(t, "the head", d.Head("ops", "db"), "db.v1.0.0")
				h.Equal(t, "the phase", source.Phase, status.Failed)
				h.Contains(t, fmt.Sprint(source), "publicKeys: []")

				h.WriteFile(t, s.key.File, s.key.PEM)
				h.WriteFile(t, d.Config, string(sound))
				h.Eventually(t, "the new image is served", func() bool { return d.Head("ops", "db") == "db.v2.0.0" })
			})
		})
	}
}

func editFile(t *testing.T, path, from, to string) {
	text, err := os.ReadFile(path)
	h.Check(t, err)
	h.WriteFile(t, path, strings.Replace(string(text), from, to, 1))
}

func TestAKeyIsWithdrawnWhileSomethingElseIsBroken(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(t *testing.T, d *h.Daemon, other *ocitest.Key){
		"another key file": func(t *testing.T, _ *h.Daemon, other *ocitest.Key) { h.WriteFile(t, other.File, "") },
		"the config":       func(t *testing.T, d *h.Daemon, _ *ocitest.Key) { editFile(t, d.Config, "sources:", "sauces:") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, other := scene{ocitest.New(t), t, kinds[0], ocitest.NewKey(t)}, ocitest.NewKey(t)
			s.Sign(s.key, ocitest.SigTag, s.push("1.0.0"))
			d := h.StartDaemon(t, s.config(ocitest.Verify(s.key.File, other.File)))
			expect(t, d, d.Settle("ops"), "db.v1.0.0")
			damage(t, d, other)
			h.Eventually(t, "the config is refused", func() bool { return d.Status().ConfigError != "" })
			h.WriteFile(t, s.key.File, ocitest.NewKey(t).PEM)
			h.Eventually(t, "the package is withheld", func() bool { return d.Head("ops", "db") == "" })
		})
	}
}

func TestWithdrawingTheLastKeyEmptiesWhatIsServedAndPublished(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		s.Sign(s.key, ocitest.SigTag, s.push("1.0.0"))
		target := ocitest.New(t)
		trusting := func(files ...string) string { return s.config(ocitest.Verify(files...), target.Publish("out/ops")) }
		isPublished := func() bool {
			if !target.Has("out/ops:latest") {
				return false
			}
			files, _ := target.Pull("out/ops:latest")
			return strings.Contains(fmt.Sprint(files), "db.v1.0.0")
		}
		d := h.StartDaemon(t, trusting(s.key.File))
		h.Eventually(t, "the package is published", isPublished)
		h.Contains(t, h.Run(t, 0, "plan", "--config", h.WriteConfig(t, trusting()), "--server", d.URL).Stdout, "- package db")

		// Withdrawing a key must not need the source's registry.
		s.Break("/v2/", refusal)
		d.Reload(trusting())
		h.Equal(t, "the head", d.Head("ops", "db"), "")
		h.Eventually(t, "the package has left the image", func() bool { return !isPublished() })
		d.Reload(trusting(s.key.File))
		h.Equal(t, "the head once the key is back", d.Head("ops", "db"), "db.v1.0.0")
		h.Eventually(t, "the package is published again", isPublished)
	})
}

func TestANewStoreTakesOutOfAnImageWhatOnlyAWithdrawnKeySigned(t *testing.T) {
	t.Parallel()
	s, withdrawn, target := scene{ocitest.New(t), t, kinds[0], ocitest.NewKey(t)}, ocitest.NewKey(t), ocitest.New(t)
	push := func(key *ocitest.Key, tag, version string) {
		files := sample.Operator{Name: "db"}.Bundle(sample.Version{Version: version}, "stable")
		s.Sign(key, ocitest.SigTag, s.Push("ops/db:"+tag, ocitest.Bundle(t, files)))
	}
	publishesSecond := func(code int, key ...string) bool {
		h.Run(t, code, "sync", "--config", h.WriteConfig(t, s.config(ocitest.Verify(key...), target.Publish("out/ops"))))
		files, _ := target.Pull("out/ops:latest")
		return strings.Contains(fmt.Sprint(files), "db.v2.0.0")
	}
	push(s.key, "first", "1.0.0")
	push(withdrawn, "second", "2.0.0")
	h.Equal(t, "it is published under both keys", publishesSecond(0, s.key.File, withdrawn.File), true)
	h.Equal(t, "it is published under a wrong key", publishesSecond(1, ocitest.NewKey(t).File), true)
	h.Equal(t, "it is published once its key is withdrawn", publishesSecond(0, s.key.File), false)

	h.Equal(t, "it is published once its key is back", publishesSecond(0, s.key.File, withdrawn.File), true)
	push(ocitest.NewKey(t), "second", "3.0.0")
	h.Equal(t, "it is published after a stranger has moved its tag", publishesSecond(1, s.key.File, withdrawn.File), true)
}
