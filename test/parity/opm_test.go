package parity

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"github.com/operator-framework/operator-registry/alpha/property"

	h "catalogsync/test/harness"
)

// opm holds all the bundles of one call in memory.
const bundlesPerCall = 30

// rendering is what `opm render` makes of one package's bundle folders.
type rendering struct {
	// Bundles are without their manifests. opm sorts them, and does not say which folder each came from.
	Bundles []declcfg.Bundle `json:"bundles"`
	// Refused has opm's reason, by folder.
	Refused map[string]string `json:"refused"`
}

// renderPackage keeps its results in the folder that CATALOGSYNC_OPM_CACHE names, if it names one.
func renderPackage(t *testing.T, root, name string, folders []string) rendering {
	result := rendering{Refused: map[string]string{}}
	cache := os.Getenv("CATALOGSYNC_OPM_CACHE")
	cached := filepath.Join(cache, name+".json")
	if data, err := os.ReadFile(cached); cache != "" && err == nil {
		h.Check(t, json.Unmarshal(data, &result))
		return result
	}
	for batch := range slices.Chunk(folders, bundlesPerCall) {
		result.render(t, root, batch)
	}
	if cache != "" {
		data, err := json.Marshal(result)
		h.Check(t, err)
		h.Check(t, os.Rename(h.WriteFile(t, cached+".new", string(data)), cached))
	}
	return result
}

// render splits the folders around the one that opm refuses, since opm then prints nothing.
func (r *rendering) render(t *testing.T, root string, folders []string) {
	if len(folders) == 0 {
		return
	}
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), h.Opm(t), append([]string{"render"}, folders...)...)
	command.Dir, command.Stdout, command.Stderr = root, &stdout, &stderr
	if err := command.Run(); err != nil {
		i := slices.IndexFunc(folders, func(folder string) bool {
			return strings.Contains(stderr.String(), "render reference "+strconv.Quote(folder))
		})
		if i < 0 {
			t.Fatalf("opm failed and named no folder: %v\n%s", err, &stderr)
		}
		r.Refused[folders[i]] = stderr.String()
		r.render(t, root, folders[:i])
		r.render(t, root, folders[i+1:])
		return
	}
	r.Bundles = append(r.Bundles, decodeBundles(t, &stdout)...)
}

// decodeBundles returns the bundles of an FBC without their manifests.
func decodeBundles(t *testing.T, fbc *bytes.Buffer) []declcfg.Bundle {
	var bundles []declcfg.Bundle
	for decoder := json.NewDecoder(fbc); decoder.More(); {
		var bundle declcfg.Bundle
		if h.Check(t, decoder.Decode(&bundle)); bundle.Schema == declcfg.SchemaBundle {
			bundle.Properties = slices.DeleteFunc(bundle.Properties, func(p property.Property) bool { return p.Type == property.TypeBundleObject })
			bundles = append(bundles, bundle)
		}
	}
	return bundles
}

// bundleFolders returns the bundles' folders by package, as paths below root.
func bundleFolders(t *testing.T, root string) map[string][]string {
	paths, err := filepath.Glob(filepath.Join(root, "*", "*", "manifests"))
	h.Check(t, err)
	folders := map[string][]string{}
	for _, path := range paths {
		folder, err := filepath.Rel(root, filepath.Dir(path))
		h.Check(t, err)
		folders[filepath.Dir(folder)] = append(folders[filepath.Dir(folder)], folder)
	}
	return folders
}
