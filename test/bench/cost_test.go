package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"catalogsync/internal/demo/sample"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// cost is what the daemon did for one change, or for none.
type cost struct {
	// ItemsRead counts bundle folders. The others count packages, and Encoded those that were written into the catalog's image.
	ItemsRead, Joined, Curated, Encoded int
	// Pushed counts the layers, configs and manifests that were published.
	Pushed       int
	BytesWritten int64
}

var (
	pollEnded    = regexp.MustCompile(`msg="poll ended" source=\S+ read=(\d+) seconds=(\S+)`)
	catalogBuilt = regexp.MustCompile(`msg="catalog built" catalog=(\S+) rebuilt=(\d+)`)
	published    = regexp.MustCompile(`msg=published .*encoded=(\d+)`)
	csvStart     = regexp.MustCompile(`(?m)^kind: *["']?ClusterServiceVersion`)
)

// watched is a daemon that polls a folder every few seconds, and publishes a catalog that a rule cuts down.
// It is watched through its log alone, since a request would add to what it writes.
type watched struct {
	*h.Daemon
	t        testing.TB
	registry *ocitest.Registry
}

// watch starts on the store beside the config, which it rewrites.
func watch(t testing.TB, config, dir string) watched {
	registry := ocitest.New(t)
	h.WriteFile(t, config, "sources:\n"+ocitest.Entry(ns, "type: directory", "path: "+dir, "registryPoll: {interval: 3s}")+
		"catalogs:\n  - {name: prod, sources: ["+ns+"], rules: [{package: '*', latest: 1}], "+registry.Publish("prod")+"}\n")
	w := watched{h.StartDaemonWith(t, exec.CommandContext(t.Context(), h.Binary(), "run", "--log-level", "debug", "--config", config), config), t, registry}
	w.await(0, "msg=published")
	return w
}

// await waits for a text in the log, past its first so many bytes.
func (w watched) await(from int, text string) {
	h.Eventually(w.t, "the log has "+text, func() bool { return strings.Contains(w.Log()[from:], text) })
}

// measure starts right after a poll, makes the change, and ends once the log has the text.
func (w watched) measure(change func(), until string) (c cost, poll time.Duration) {
	w.await(len(w.Log()), "poll ended")
	from, written := len(w.Log()), h.BytesWritten(w.t, w.PID())
	w.registry.TakeRequests()
	change()
	w.await(from, "poll ended")
	w.await(from, until)
	c.BytesWritten, c.Pushed = h.BytesWritten(w.t, w.PID())-written, len(ocitest.Matching(w.registry.TakeRequests(), "PUT "))
	number := func(text string) int {
		n, err := strconv.Atoi(text)
		h.Check(w.t, err)
		return n
	}
	for _, match := range pollEnded.FindAllStringSubmatch(w.Log()[from:], -1) {
		took, err := time.ParseDuration(match[2] + "s")
		h.Check(w.t, err)
		c.ItemsRead, poll = c.ItemsRead+number(match[1]), max(poll, took)
	}
	for _, match := range catalogBuilt.FindAllStringSubmatch(w.Log()[from:], -1) {
		if match[1] == ns {
			c.Joined += number(match[2])
		} else {
			c.Curated += number(match[2])
		}
	}
	for _, match := range published.FindAllStringSubmatch(w.Log()[from:], -1) {
		c.Encoded += number(match[1])
	}
	return c, poll
}

func (w watched) idlePoll() (cost, time.Duration) { return w.measure(func() {}, "poll ended") }

func (w watched) oneChange(bundleDir, mark string) cost {
	c, _ := w.measure(func() { markBundle(w.t, bundleDir, mark) }, "msg=published")
	return c
}

// markBundle changes the CSV in a bundle's folder. It swaps in a new file, so that no poll sees half of one.
func markBundle(t testing.TB, dir, mark string) {
	paths, err := filepath.Glob(filepath.Join(dir, "manifests", "*"))
	h.Check(t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if h.Check(t, err); csvStart.Match(data) {
			marked := csvStart.ReplaceAllString(string(data), mark+": true\n$0")
			h.Check(t, os.Rename(h.WriteFile(t, filepath.Join(dir, ".marked"), marked), path))
			return
		}
	}
	t.Fatalf("%s has no CSV", dir)
}

func TestCostFollowsTheChange(t *testing.T) {
	var written []int64
	for _, packages := range []int{8, 80} {
		dir := t.TempDir()
		for i := range packages {
			operator := sample.New(fmt.Sprint("p", i), "1.0.0", "2.0.0", "3.0.0")
			for _, version := range operator.Versions {
				h.WriteFiles(t, filepath.Join(dir, operator.Name, version.Version), operator.Bundle(version, "stable"))
			}
		}
		w := watch(t, h.WriteConfig(t, ""), dir)
		idle, _ := w.idlePoll()
		if idle.ItemsRead+idle.Joined+idle.Curated+idle.Encoded+idle.Pushed > 0 || idle.BytesWritten > 64<<10 {
			t.Errorf("among %d packages, an idle poll costs %+v", packages, idle)
		}
		// A bundle's image is a layer, a config and a manifest, and so is the catalog's.
		change := w.oneChange(filepath.Join(dir, "p3", "3.0.0"), "marked")
		if written = append(written, change.BytesWritten); change.ItemsRead != 1 || change.Joined != 1 || change.Curated != 1 || change.Pushed > 8 {
			t.Errorf("among %d packages, one change costs %+v", packages, change)
		}
		// The packages that share its layer are encoded with it. Among 80, p3 has two such neighbours.
		if change.Encoded < 1 || change.Encoded > 3 {
			t.Errorf("among %d packages, one change encodes %d", packages, change.Encoded)
		}
		w.Stop()
	}
	if written[1] > 3*written[0] {
		t.Errorf("for one change, %d bytes are written among few packages, and %d among ten times as many", written[0], written[1])
	}
}
