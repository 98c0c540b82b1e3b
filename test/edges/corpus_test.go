package edges

import (
	"archive/tar"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"go.yaml.in/yaml/v3"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// few2026 are the packages of the short form: loose chains that interleave, ranges between inferred edges, and versions with suffixes.
var few2026 = []string{"cert-manager", "gitlab-operator-kubernetes", "jumpstarter-operator", "slurm-operator"}

// set is a part of the corpus, as a source.
type set struct {
	sourceType string
	unpack     func(t *testing.T) (folder string)
}

func sets() map[string]set {
	blobs := func(name string) set {
		return set{"directory", func(t *testing.T) string { return h.Corpus(t, name) }}
	}
	catalog := func(name string) set {
		return set{"fbc", func(t *testing.T) string { return h.WriteFiles(t, t.TempDir(), fbctest.Corpus(t, name)) }}
	}
	all := map[string]set{
		h.Set2019: blobs(h.Set2019), h.Set2020: blobs(h.Set2020), fbctest.Catalog421: catalog(fbctest.Catalog421),
		"bundles-2021": {"directory", func(t *testing.T) string {
			files, _ := ocitest.CorpusBundles(t)
			return h.WriteFiles(t, t.TempDir(), files)
		}},
		"operators-2026": {"directory", func(t *testing.T) string {
			if isFull() {
				return h.Operators2026(t)
			}
			return h.Operators2026(t, few2026...)
		}},
	}
	if isFull() {
		all[fbctest.Catalog416] = catalog(fbctest.Catalog416)
	}
	return all
}

// unpackHistory returns a folder for each week of one catalog.
func unpackHistory(t *testing.T) []string {
	file, err := os.Open(h.Corpus(t, "history-2026.tar.zst"))
	h.Check(t, err)
	defer file.Close()
	unpacked, err := zstd.NewReader(file, zstd.WithDecoderMaxWindow(2<<30))
	h.Check(t, err)
	defer unpacked.Close()
	dir := t.TempDir()
	for files := tar.NewReader(unpacked); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		h.Check(t, err)
		if header.Typeflag == tar.TypeReg && filepath.IsLocal(header.Name) {
			data, err := io.ReadAll(files)
			h.Check(t, err)
			h.WriteFile(t, filepath.Join(dir, header.Name), string(data))
		}
	}
	weeks, err := filepath.Glob(filepath.Join(dir, "history", "*"))
	h.Check(t, err)
	return weeks
}

type clusterServiceVersion struct {
	Kind     string
	Metadata struct {
		Name        string
		Annotations struct {
			SkipRange string `yaml:"olm.skipRange"`
		}
	}
	Spec struct {
		Version, Replaces string
		Skips             []string
	}
}

// decode reads the first document of a file that has content. Real files repeat keys, and the last one counts.
func decode(t *testing.T, path string, into any) error {
	data, err := os.ReadFile(path)
	h.Check(t, err)
	var document yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(string(data))); len(document.Content) == 0 || len(document.Content[0].Content) == 0; {
		if err := decoder.Decode(&document); err != nil {
			return err
		}
	}
	dropRepeatedKeys(&document)
	return document.Decode(into)
}

func dropRepeatedKeys(node *yaml.Node) {
	if node.Kind == yaml.MappingNode {
		var kept []*yaml.Node
		seen := map[string]bool{}
		for i := len(node.Content) - 2; i >= 0; i -= 2 {
			if key := node.Content[i]; !seen[key.Value] {
				seen[key.Value], kept = true, append(kept, key, node.Content[i+1])
			}
		}
		node.Content = kept
	}
	for _, child := range node.Content {
		dropRepeatedKeys(child)
	}
}

// csvIn tries the files that are named like a CSV first.
func csvIn(t *testing.T, bundleFolder string) (clusterServiceVersion, bool) {
	likely, _ := filepath.Glob(filepath.Join(bundleFolder, "manifests", "*[cC]luster[sS]ervice[vV]ersion*"))
	all, _ := filepath.Glob(filepath.Join(bundleFolder, "manifests", "*.*"))
	for _, path := range append(likely, all...) {
		var csv clusterServiceVersion
		if decode(t, path, &csv) == nil && csv.Kind == "ClusterServiceVersion" {
			return csv, true
		}
	}
	return clusterServiceVersion{}, false
}

// declaredInBundles reads the edges of the single bundles under a folder, by package. It also returns each package's repository.
func declaredInBundles(t *testing.T, folder string) (packages map[string]operator, repositories map[string]string) {
	const prefix = "operators.operatorframework.io.bundle."
	plain, _ := filepath.Glob(filepath.Join(folder, "*", "*", "metadata", "annotations.yaml"))
	nested, _ := filepath.Glob(filepath.Join(folder, "*", "*", "*", "metadata", "annotations.yaml"))
	packages, repositories = map[string]operator{}, map[string]string{}
	channels := map[string]map[string][]entry{}
	for _, path := range append(plain, nested...) {
		bundleFolder := filepath.Dir(filepath.Dir(path))
		if _, err := os.Stat(filepath.Join(bundleFolder, "manifests")); err != nil {
			continue // Its author left the metadata behind, and it is no bundle.
		}
		var metadata struct{ Annotations map[string]string }
		csv, found := csvIn(t, bundleFolder)
		if err := decode(t, path, &metadata); err != nil || !found {
			t.Errorf("the bundle of %s cannot be read: %v", path, err)
			continue
		}
		name := metadata.Annotations[prefix+"package.v1"]
		if channels[name] == nil {
			channels[name] = map[string][]entry{}
			repositories[name], _, _ = strings.Cut(strings.TrimPrefix(path, folder+"/"), "/")
		}
		packages[name] = operator{Name: name, Bundles: append(packages[name].Bundles, bundle{csv.Metadata.Name, csv.Spec.Version})}
		declared := entry{Name: csv.Metadata.Name, Replaces: csv.Spec.Replaces, Skips: csv.Spec.Skips, SkipRange: csv.Metadata.Annotations.SkipRange}
		for in := range strings.SplitSeq(metadata.Annotations[prefix+"channels.v1"], ",") {
			in = strings.TrimSpace(in)
			channels[name][in] = append(channels[name][in], declared)
		}
	}
	for name, pkg := range packages {
		for _, in := range slices.Sorted(maps.Keys(channels[name])) {
			pkg.Channels = append(pkg.Channels, channel{in, channels[name][in]})
		}
		packages[name] = pkg
	}
	return packages, repositories
}
