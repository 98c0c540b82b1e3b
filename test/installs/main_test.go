// Package installs tests, through the binary, what `installs` makes of dumps and of API servers that misbehave.
package installs

import (
	"encoding/json"
	"os"
	"testing"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }

type verdict struct {
	Cluster, Namespace, Package, Version, Catalog, State, Reason, Next, UpgradesTo string
}

type report struct {
	Clusters            []string
	Unreadable          []struct{ Cluster, Error string }
	Installs, NotJudged []verdict
}

func judge(t *testing.T, code int, args ...string) (r report) {
	t.Helper()
	h.Check(t, json.Unmarshal([]byte(h.Run(t, code, append([]string{"installs", "-o", "json"}, args...)...).Stdout), &r))
	return r
}

func source(t *testing.T, name string, packages ...*fbctest.Package) string {
	return fbctest.PathSource(name, h.WriteFiles(t, t.TempDir(), fbctest.Files(packages...)))
}

func synced(t *testing.T, text string) string {
	config := h.WriteConfig(t, text)
	h.Run(t, 0, "sync", "--config", config)
	return config
}

// kettleConfig has the catalog prod, which serves kettle 1.0.0 and 1.2.0, and blocks 1.1.0.
func kettleConfig(t *testing.T) string {
	return synced(t, "sources:\n"+source(t, "up", fbctest.New("kettle", "1.0.0", "1.1.0", "1.2.0"))+
		"catalogs: [{name: prod, sources: [up], rules: [{package: kettle, block: [1.1.0]}]}]\n")
}
