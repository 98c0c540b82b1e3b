package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/limit"
	"catalogsync/internal/manifest"
	"catalogsync/test/dumptest"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

// BenchmarkInstalls judges 200 dumps of 100 operators each. The floor reads and parses them with the same parser on as many cores, and starts no process.
func BenchmarkInstalls(b *testing.B) {
	const clusters, operators, versions, rounds = 200, 100, 20, 3
	var numbers []string
	for minor := range versions {
		numbers = append(numbers, fmt.Sprintf("1.%d.0", minor))
	}
	var packages []*fbctest.Package
	for i := range operators {
		packages = append(packages, fbctest.New(fmt.Sprint("operator", i), numbers...))
	}
	config := h.WriteConfig(b, "sources:\n"+fbctest.PathSource("up", h.WriteFiles(b, b.TempDir(), fbctest.Files(packages...)))+
		"catalogs: [{name: prod, sources: [up], rules: [{package: '*', block: [1.7.0]}]}]\n")
	h.Run(b, 0, "sync", "--config", config)

	forms := map[string]struct {
		write func(...dumptest.Object) string
		parse func([]byte) error
	}{
		"YAML": {dumptest.YAML, func(data []byte) error {
			_, err := (&manifest.Parser{Limits: limit.Default()}).Parse(data)
			return err
		}},
		"JSON": {dumptest.JSON, func(data []byte) error { return jsonv2.Unmarshal(data, new(any)) }},
	}
	got := samples{}
	for name, form := range forms {
		var texts, files []string
		for shift := range versions {
			texts = append(texts, form.write(runningAt(packages, numbers, shift)...))
		}
		args, dir := []string{"installs", "--config", config}, b.TempDir()
		for i := range clusters {
			files = append(files, h.WriteFile(b, filepath.Join(dir, fmt.Sprint(i)), texts[i%versions]))
			args = append(args, fmt.Sprintf("--cluster=edge-%d=%s", i, files[i]))
		}
		for range rounds {
			began := time.Now()
			parseAll(b, files, form.parse)
			got.add("parsing "+name, time.Since(began).Seconds())
			began = time.Now()
			printed := h.Run(b, 0, args...).Stdout
			got.add(name, time.Since(began).Seconds())
			h.Contains(b, printed, "20,000 installs in 200 clusters: 1,000 blocked, 18,000 behind, 1,000 current.")
		}
	}
	reportRatios(b.Name(), got, []ratio{
		{"installs on 200 dumps in YAML", "YAML", "parsing YAML", "s", 2},
		{"the same, in JSON", "JSON", "parsing JSON", "s", 2},
	})
}

// runningAt gives each operator a Subscription, and the whole CSV of the sample operator.
func runningAt(packages []*fbctest.Package, versions []string, shift int) (objects []dumptest.Object) {
	for i, pkg := range packages {
		version := versions[(i+shift)%len(versions)]
		objects = append(objects, dumptest.Subscription(pkg.Name, "prod", pkg.Name, pkg.CSV(version)))
		for _, file := range (sample.Operator{Name: pkg.Name}).Bundle(sample.Version{Version: version}, "stable") {
			if strings.Contains(string(file.Data), "kind: ClusterServiceVersion") {
				objects = append(objects, dumptest.Parse("%s", file.Data).With("metadata.namespace", pkg.Name).With("status.phase", "Succeeded"))
			}
		}
	}
	return objects
}

func parseAll(b *testing.B, files []string, parse func([]byte) error) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, file := range files {
		group.Go(func() error {
			data, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			return parse(data)
		})
	}
	h.Check(b, group.Wait())
}
