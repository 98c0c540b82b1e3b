package mirror

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// expectPruned runs prune on the catalog `prod`, and compares what it lists with some upstream images.
func (m *mirrored) expectPruned(flags []string, want ...string) {
	m.t.Helper()
	var report struct{ Images []struct{ Image string } }
	h.Check(m.t, json.Unmarshal([]byte(h.Run(m.t, 0, append([]string{"prune", "--catalog", "prod", "-o", "json"}, flags...)...).Stdout), &report))
	var listed, placed []string
	for _, each := range report.Images {
		listed = append(listed, each.Image)
	}
	for _, image := range want {
		placed = append(placed, m.place(image))
	}
	slices.Sort(placed)
	h.Equal(m.t, "what is pruned", listed, placed)
}

func TestPruneDeletesOnlyWhatWeCopiedAndNothingNeeds(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	common := mutate.IndexAddendum{Add: m.randomImage()}
	oldIndex := m.upstream.Push("operands/db:1", mutate.AppendManifests(empty.Index, common, mutate.IndexAddendum{Add: m.randomImage()}))
	newIndex := m.upstream.Push("operands/db:2", mutate.AppendManifests(empty.Index, common, mutate.IndexAddendum{Add: m.randomImage()}))
	shared := m.upstream.Push("operands/shared:1", m.randomImage())
	theirs, tagged := m.randomImage(), m.randomImage()
	wasThere, isTagged := m.upstream.Push("operands/theirs:1", theirs), m.upstream.Push("operands/tagged:1", tagged)
	m.mirror.Push(m.direct(m.place(wasThere)), theirs)
	m.offer("app", one("1.0.0"), oldIndex, shared, wasThere, isTagged)
	config := synced(t, m.config(m.to()))
	repository, _, _ := strings.Cut(m.direct(m.place(isTagged)), "@")
	m.mirror.Push(repository+":mine", tagged)
	m.offer("app", one("2.0.0"), newIndex, shared)
	h.Run(t, 0, "sync", "--config", config)

	list, remove := []string{"--config", config}, []string{"--config", config, "--delete"}
	m.expectPruned(remove)
	h.WriteFile(t, config, "retention: 0s\n"+m.config(m.to()))
	unneeded := m.needs["app.v1.0.0"][:3]
	m.front.TakeRequests()
	m.expectPruned(list, unneeded...)
	h.Equal(t, "the deletions of a listing", ocitest.Matching(m.front.TakeRequests(), "DELETE "), []string{})
	m.expectPruned(remove, unneeded...)
	for _, image := range unneeded {
		h.Equal(t, "the mirror has "+image, m.has(image), false)
	}
	h.Check(t, m.pull(m.place(wasThere)))
	h.Check(t, m.pull(m.place(isTagged)))
	m.expectWhole("the export", bundlesExported(t, config, "prod"))
	m.expectPruned(remove)

	m.offer("app", []string{"1.0.0", "2.0.0"})
	h.Run(t, 0, "sync", "--config", config)
	back := bundlesExported(t, config, "prod")
	h.Equal(t, "the bundles once the old one is back", len(back), 2)
	m.expectWhole("the export", back)
}

func TestPruneSparesWhatALaterStageRetains(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	m.offer("app", one("1.0.0"))
	first := "retention: 0s\n" + m.config(m.to()) + "  - name: later\n    sources: [prod]\n"
	config := synced(t, first)
	h.WriteFile(t, config, first+"    rules: [{package: app, minAge: 1h}]\n")
	m.offer("app", one("2.0.0"))
	h.Run(t, 0, "sync", "--config", config)
	m.expectPruned([]string{"--config", config, "--delete"})
	retained := bundlesExported(t, config, "later")
	h.Equal(t, "the later stage retains the old bundle", retained["app.v1.0.0"] != "", true)
	m.expectWhole("the later stage", retained)

	h.WriteFile(t, config, first)
	h.Run(t, 0, "sync", "--config", config)
	m.expectPruned([]string{"--config", config}, m.needs["app.v1.0.0"]...)
}

func TestPruneRefusesWhileItIsNotSureWhatIsNeeded(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	catalogs := ocitest.New(t)
	m.offer("app", one("1.0.0"))
	text := "retention: 0s\n" + m.config(m.to(), catalogs.Publish("catalog"))
	config := synced(t, text)
	refusal := func() string { return h.Run(t, 1, "prune", "--config", config, "--catalog", "prod", "--delete").Stderr }
	h.Contains(t, h.Run(t, 2, "prune", "--config", config, "--catalog", "up").Stderr, "has no `mirror`")

	m.offer("app", one("2.0.0"))
	catalogs.Break("PUT ", h.Reply(http.StatusForbidden, "no"))
	h.Run(t, 1, "sync", "--config", config)
	h.Contains(t, refusal(), "is not up to date")
	catalogs.SetFault(nil)
	h.Run(t, 0, "sync", "--config", config)

	unread := strings.Replace(text, "sources:\n", "sources:\n"+fbctest.PathSource("more", t.TempDir()), 1)
	h.WriteFile(t, config, strings.Replace(unread, "sources: [up]", "sources: [up, more]", 1))
	h.Contains(t, refusal(), "source more")
	h.Equal(t, "the old bundle is there", m.has(m.needs["app.v1.0.0"][0]), true)

	token := h.WriteFile(t, filepath.Join(t.TempDir(), "token"), "a-token-that-is-long-enough")
	d := h.StartDaemonAt(t, h.WriteFile(t, config, "webhookTokenFile: "+token+"\n"+text))
	d.Settle("up")
	m.expectPruned([]string{"--server", d.URL}, m.needs["app.v1.0.0"]...)
	h.Contains(t, h.Run(t, 1, "prune", "--server", d.URL, "--catalog", "prod", "--delete").Stderr, "--token-file")
	m.expectPruned([]string{"--server", d.URL, "--token-file", token, "--delete"}, m.needs["app.v1.0.0"]...)
	h.Equal(t, "the old bundle is there", m.has(m.needs["app.v1.0.0"][0]), false)
}

func TestPruneSparesWhatIsStillServedFromAnEarlierMirror(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	operand := m.upstream.Push("operands/db:1", m.randomImage())
	m.offer("stays", one("1.0.0"), m.upstream.Host+"/operands/db:1")
	m.offer("moves", one("1.0.0"))
	m.offer("retained", one("1.0.0"))
	later := "  - name: later\n    sources: [prod]\n    packages: [retained]\n"
	config := synced(t, m.config(m.to())+later)

	// The new mirror is on another host, and cannot be given all that one bundle needs.
	next, _ := ocitest.StartDistribution(t)
	later += "    rules: [{package: retained, minAge: 1h}]\n"
	text := "retention: 0s\n" + m.config(fmt.Sprintf("mirror: {to: %q}", next.Host)) + later
	h.WriteFile(t, config, strings.Replace(text, "registries: [", fmt.Sprintf("registries: [{host: %q, insecure: true}, ", next.Host), 1))
	m.offer("retained", one("2.0.0"))
	m.upstream.Break("/operators/stays/", h.Reply(http.StatusForbidden, "no"))
	h.Run(t, 1, "sync", "--config", config)
	flags := []string{"--config", config, "--delete"}
	m.expectPruned(flags, m.needs["moves.v1.0.0"]...)
	m.expectWhole("the catalog", map[string]string{"stays.v1.0.0": bundlesExported(t, config, "prod")["stays.v1.0.0"]})
	m.expectWhole("the later stage", map[string]string{"retained.v1.0.0": bundlesExported(t, config, "later")["retained.v1.0.0"]})

	m.upstream.SetFault(nil)
	h.Run(t, 0, "sync", "--config", config)
	m.expectPruned(flags, m.needs["stays.v1.0.0"][0], m.needs["stays.v1.0.0"][1], operand)
}
