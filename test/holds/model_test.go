package holds

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/report/pending"
	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

var modelSeeds = flag.Int("seeds", 2, "how many runs the model of holds makes")

// TestHoldsKeepTheirRulesWhateverHappens takes two stages through random events, under a daemon for even seeds and under `sync` for odd ones.
func TestHoldsKeepTheirRulesWhateverHappens(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := newHoldModel(t, seed)
			m.start()
			m.tick()
			for range 30 {
				oneOf(m.Rand, []func(){
					m.changeUpstream, m.changeUpstream, m.changeUpstream, m.changeAndTick, m.changeAndTick, m.changeAndTick,
					m.tick, m.tick, m.block, m.block, m.unblock, m.renameSource, m.restart, m.loseStore,
				})()
			}
			m.unblock()
			for range m.stage.minAge + m.prod.minAge {
				m.tick()
			}
			for _, r := range m.referees() {
				harness.Equal(t, "what "+r.name+" retains when nothing is left to wait for", r.retained, map[string]string{})
				t.Logf("%s: %v", r.name, r.tally)
			}
		})
	}
}

// holdModel has the catalogs stage and prod, of which the second derives from the first. Both have a minAge, and both are published.
type holdModel struct {
	*randomUpstream
	t           *testing.T
	clock       *stoppedClock
	reader      outlineReader
	registry    *ocitest.Registry
	stage, prod *referee
	// blocks has the bundles that each catalog's own rules block.
	blocks                        map[string][]bundleForm
	source, dir, config, exported string
	isPipeline                    bool
	daemon                        *harness.Daemon
}

func newHoldModel(t *testing.T, seed int) *holdModel {
	m := &holdModel{
		randomUpstream: newRandomUpstream(rand.New(rand.NewPCG(uint64(seed), 24))), t: t, clock: newStoppedClock(), reader: outlineReader{},
		registry: ocitest.New(t), stage: newReferee("stage", 2), prod: newReferee("prod", 1+seed/2%3), blocks: map[string][]bundleForm{},
		source: "up", dir: t.TempDir(), config: harness.WriteConfig(t, ""), exported: t.TempDir(), isPipeline: seed%2 == 1,
	}
	m.prod.isLater = true
	m.writeUpstream()
	harness.WriteFile(t, m.config, m.configText())
	return m
}

func (m *holdModel) referees() []*referee { return []*referee{m.stage, m.prod} }

func (m *holdModel) configText() string {
	text, from := "sources:\n"+fbctest.PathSource(m.source, m.dir)+"catalogs:\n", m.source
	for _, r := range m.referees() {
		rules := fmt.Sprintf("{package: '*', minAge: %dm}", r.minAge)
		for _, bundle := range m.blocks[r.name] {
			rules += fmt.Sprintf(", {package: %s, block: ['%s']}", bundle.Package, bundle.Version)
		}
		text += fmt.Sprintf("  - {name: %s, sources: [%s], rules: [%s], %s}\n", r.name, from, rules, m.registry.Publish(r.name))
		from = r.name
	}
	return text
}

func (m *holdModel) writeUpstream() {
	harness.Check(m.t, os.RemoveAll(m.dir))
	harness.WriteFiles(m.t, m.dir, fbctest.Files(m.render()...))
}

func (m *holdModel) pushChanges() {
	for range 2 + m.IntN(4) {
		m.t.Log(m.change(oneOf(m.Rand, randomPackageNames)))
	}
	m.writeUpstream()
}

func (m *holdModel) changeUpstream() {
	m.pushChanges()
	m.poll()
}

func (m *holdModel) tick() {
	m.t.Log("tick")
	m.stop()
	m.clock.ticks++
	m.stage.tick()
	m.prod.tick()
	m.start()
}

// changeAndTick is one event for a pipeline, which does not see what happens between its runs.
func (m *holdModel) changeAndTick() {
	m.pushChanges()
	if !m.isPipeline {
		m.poll()
	}
	m.tick()
}

// block mostly picks what is retained, since the catalog alone still has that, or what is to replace it.
func (m *holdModel) block() {
	r := oneOf(m.Rand, m.referees())
	var all, retained []bundleForm
	for _, name := range randomPackageNames {
		for _, pkg := range []outline{r.served[name], r.offered[name]} {
			for _, bundle := range slices.Sorted(maps.Keys(pkg.Bundles)) {
				all = append(all, pkg.Bundles[bundle])
				if r.retained[bundle] != "" {
					retained = append(retained, pkg.Bundles[bundle])
				}
				if r.served[name].Bundles[bundle].Name == "" && r.retainsOf(name) {
					retained = append(retained, pkg.Bundles[bundle])
				}
			}
		}
	}
	if len(retained) > 0 && m.IntN(4) > 0 {
		all = retained
	}
	if len(all) > 0 {
		m.blocks[r.name] = append(m.blocks[r.name], oneOf(m.Rand, all))
		m.reconfigure()
	}
}

func (m *holdModel) unblock() {
	clear(m.blocks)
	m.reconfigure()
}

func (m *holdModel) renameSource() {
	m.source = oneOf(m.Rand, []string{"up", "upstream", "vendor"})
	m.reconfigure()
}

func (m *holdModel) reconfigure() {
	clear(m.stage.blocked)
	clear(m.prod.blocked)
	for _, bundle := range m.blocks["stage"] {
		m.stage.blocked[bundle.Name], m.prod.blocked[bundle.Name] = true, true
	}
	for _, bundle := range m.blocks["prod"] {
		m.prod.blocked[bundle.Name] = true
	}
	m.t.Logf("the source is %s; stage blocks %v, and prod %v", m.source, m.stage.blocked, m.prod.blocked)
	if m.isPipeline {
		harness.WriteFile(m.t, m.config, m.configText())
	} else {
		m.daemon.Reload(m.configText())
	}
	m.poll()
}

func (m *holdModel) restart() {
	m.t.Log("restart")
	stage, prod := m.stage.served, m.prod.served
	m.stop()
	m.start()
	harness.Equal(m.t, "stage after a restart", m.stage.served, stage)
	harness.Equal(m.t, "prod after a restart", m.prod.served, prod)
}

func (m *holdModel) loseStore() {
	m.t.Log("the store is lost")
	m.stop()
	harness.Check(m.t, os.RemoveAll(filepath.Join(filepath.Dir(m.config), "data")))
	m.stage.forgetAges()
	m.prod.forgetAges()
	if m.IntN(2) == 0 {
		m.pushChanges()
	}
	m.start()
}

func (m *holdModel) stop() {
	if m.daemon != nil {
		m.daemon.Stop()
	}
}

func (m *holdModel) start() {
	m.clock.setIn(m.t, m.config)
	if !m.isPipeline {
		m.daemon = harness.StartDaemonAt(m.t, m.config)
	}
	m.poll()
}

// poll has the source read, and judges what is then served, published and exported.
func (m *holdModel) poll() {
	t := m.t
	if m.isPipeline {
		harness.Run(t, 0, "sync", "--config", m.config)
	} else {
		m.daemon.Settle(m.source)
		m.daemon.Sync(m.source)
		harness.Eventually(t, "the daemon is ready", func() bool {
			code, _, _ := m.daemon.Do(http.MethodGet, "/readyz")
			return code == http.StatusOK
		})
	}
	offered := m.reader.folder(t, m.dir)
	m.stage.upstream, m.prod.upstream = offered, offered
	for _, r := range m.referees() {
		if m.isPipeline {
			r.look(t, offered, m.published(r.name))
		} else {
			r.look(t, offered, m.reader.file(t, []byte(m.daemon.Get("/catalogs/"+r.name+"/api/v1/all"))))
			harness.Eventually(t, r.name+" is published as it is served", func() bool { return reflect.DeepEqual(m.published(r.name), r.served) })
		}
		offered = r.served
	}
	if !m.isPipeline {
		m.checkMarks()
	}
	m.export()
}

// checkMarks expects `pending` to list exactly what stage is seen to retain.
func (m *holdModel) checkMarks() {
	var report pending.Report
	harness.Check(m.t, json.Unmarshal([]byte(m.daemon.Get("/api/v1/pending?catalog=stage")), &report))
	marked := map[string]bool{}
	for _, item := range report.Retained {
		marked[cmp.Or(item.Bundle, item.Package)] = true
	}
	harness.Equal(m.t, "what is marked as retained", slices.Sorted(maps.Keys(marked)), slices.Sorted(maps.Keys(m.stage.retained)))
}

func (m *holdModel) export() {
	// While ages are assumed, a folder knows its own store by a mark, and it does not believe one from the stopped clock, which is ahead.
	if m.clock.ticks < max(m.stage.minAge, m.prod.minAge) {
		m.exported = m.t.TempDir()
	}
	args := []string{"export", "--config", m.config, "--catalog", "prod", "--dir", m.exported}
	if !m.isPipeline {
		args = append(args, "--server", m.daemon.URL)
	}
	harness.Run(m.t, 0, args...)
	harness.Equal(m.t, "the export", m.reader.folder(m.t, m.exported), m.prod.served)
}

func (m *holdModel) published(catalog string) outlines {
	all := outlines{}
	if !m.registry.Has(catalog + ":latest") {
		return all
	}
	files, _ := m.registry.Pull(catalog + ":latest")
	for name, text := range files {
		if strings.HasPrefix(name, "configs/") && strings.HasSuffix(name, ".json") {
			maps.Copy(all, m.reader.file(m.t, []byte(text)))
		}
	}
	return all
}
