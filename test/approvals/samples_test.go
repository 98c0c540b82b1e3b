package approvals

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/report/upgrade"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func plain(version string) sample.Version { return sample.Version{Version: version} }

// reading returns a version that may read some resources in the whole cluster.
func reading(version string, resources ...string) sample.Version {
	return sample.Version{Version: version, Reads: resources}
}

// chainOf returns an operator in which each version replaces the one before.
func chainOf(name string, versions ...sample.Version) sample.Operator {
	operator := sample.New(name, versions[len(versions)-1].Version)
	operator.Versions = slices.Clone(versions)
	for i := 1; i < len(versions); i++ {
		operator.Versions[i].Replaces = versions[i-1].Version
	}
	return operator
}

// indexOf pushes the image of each version, and returns the package of an index that names them by digest.
func indexOf(t *testing.T, r *ocitest.Registry, name string, versions ...sample.Version) *fbctest.Package {
	operator := chainOf(name, versions...)
	var numbers []string
	for _, version := range versions {
		numbers = append(numbers, version.Version)
	}
	pkg := fbctest.New(name, numbers...)
	for i, version := range operator.Versions {
		pkg.Bundles[i].Image = r.Push("bundles/"+name+":v"+version.Version, ocitest.Bundle(t, operator.Bundle(version, "stable")))
	}
	return pkg
}

// desk is a folder of packages as the source `up`, and a store that only commands use.
type desk struct {
	t           *testing.T
	dir, config string
}

func newDesk(t *testing.T, catalogs string) desk {
	d := desk{t: t, dir: t.TempDir(), config: h.WriteConfig(t, "")}
	d.configure(catalogs)
	return d
}

func (d desk) configure(catalogs string) {
	h.WriteFile(d.t, d.config, "sources:\n"+ocitest.Entry("up", "type: directory", "path: "+d.dir)+catalogs)
}

// prodUnder returns the catalog `prod`, which ends in an empty `approved`.
func prodUnder(rules string) string {
	return "catalogs:\n  - name: prod\n    sources: [up]\n    rules: [" + rules + "]\n    approved:\n"
}

const whenRisky = `{package: "*", approval: risky}`

func (d desk) offer(operator sample.Operator) {
	h.Check(d.t, os.RemoveAll(filepath.Join(d.dir, operator.Name)))
	h.WriteFiles(d.t, filepath.Join(d.dir, operator.Name), operator.Files())
}

func (d desk) run(args ...string) string {
	d.t.Helper()
	return h.Run(d.t, 0, append(args, "--config", d.config)...).Stdout
}

// paste adds lines to the end of the config.
func (d desk) paste(lines string) {
	text, err := os.ReadFile(d.config)
	h.Check(d.t, err)
	h.WriteFile(d.t, d.config, string(text)+lines)
}

// approveAll is a first set-up.
func (d desk) approveAll() {
	d.t.Helper()
	d.run("sync")
	d.paste(d.run("pending", "--approvals"))
	d.run("sync")
}

func (d desk) review(args ...string) upgrade.Review {
	d.t.Helper()
	return parsed[upgrade.Review](d.t, d.run(append([]string{"review", "-o", "json"}, args...)...))
}

func parsed[T any](t *testing.T, text string) (value T) {
	t.Helper()
	h.Check(t, json.Unmarshal([]byte(text), &value))
	return value
}

func lastLine(text string) string {
	return text[strings.LastIndex(strings.TrimSuffix(text, "\n"), "\n")+1:]
}

// gist has a review's state, its baselines and its risks.
func gist(r upgrade.Review) string {
	parts := []string{string(r.State)}
	for _, baseline := range r.Against {
		parts = append(parts, string(baseline.Role)+" "+baseline.Version)
	}
	for _, risk := range r.Risks {
		parts = append(parts, string(risk.Code))
	}
	return strings.Join(slices.Compact(parts), ", ")
}
