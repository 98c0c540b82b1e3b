package property

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// stamped returns an item's content. The stamp travels in a skipRange that covers no version, which every output shows.
func stamped(i item, stamp int, good bool) sample.Operator {
	operator := sample.New(i.repository, i.version)
	if operator.Versions[0].SkipRange = fmt.Sprint("0.0.", stamp); !good {
		operator.Versions[0].Replaces = i.version
	}
	return operator
}

var stampInCSV = regexp.MustCompile(`olm\.skipRange"?: ?"0\.0\.(\d+)[" ]`)

func stampOfCSV(t *testing.T, text []byte) int {
	match := stampInCSV.FindSubmatch(text)
	if match == nil {
		t.Fatalf("no stamp is in:\n%.500s", text)
	}
	stamp, err := strconv.Atoi(string(match[1]))
	h.Check(t, err)
	return stamp
}

// readFBC returns what an FBC's channels hold, and each bundle's image. Every entry must have its bundle, and every bundle its entry.
func readFBC(t *testing.T, fbc string) (stamps, map[item]string) {
	found, stampTexts, images := stamps{}, map[item]string{}, map[item]string{}
	itemOf := func(csv string) item {
		repository, version, _ := strings.Cut(csv, ".v")
		return item{repository, version}
	}
	for blobs := json.NewDecoder(strings.NewReader(fbc)); blobs.More(); {
		var blob struct {
			Schema, Name, Image string
			Entries             []struct{ Name, SkipRange string }
		}
		h.Check(t, blobs.Decode(&blob))
		for _, entry := range blob.Entries {
			// After a block, an entry may cover the blocked bundle's range too. Its own comes first.
			own, _, _ := strings.Cut(entry.SkipRange, " || ")
			stampTexts[itemOf(entry.Name)] = strings.TrimPrefix(own, "0.0.")
		}
		if blob.Schema == "olm.bundle" {
			images[itemOf(blob.Name)] = blob.Image
		}
	}
	for i, text := range stampTexts {
		if _, inImage, has := strings.Cut(images[i], stampInImage); has {
			text = inImage
		}
		stamp, err := strconv.Atoi(text)
		h.Check(t, err)
		found[i] = stamp
	}
	if listed := found.where(func(i item) bool { _, has := images[i]; return has }); len(listed) != len(found) || len(found) != len(images) {
		t.Fatalf("the channels have %v, and the bundles are %v", found, images)
	}
	return found, images
}

func readFiles(t *testing.T, pattern string) map[string][]byte {
	names, err := filepath.Glob(pattern)
	h.Check(t, err)
	files := map[string][]byte{}
	for _, name := range names {
		files[name], err = os.ReadFile(name)
		h.Check(t, err)
	}
	return files
}

func readExportedFBC(t *testing.T, dir string) stamps {
	var fbc strings.Builder
	for _, data := range readFiles(t, filepath.Join(dir, "*", "*")) {
		fbc.Write(data)
	}
	found, _ := readFBC(t, fbc.String())
	return found
}

func readExportedArchives(t *testing.T, dir string) stamps {
	found := stamps{}
	for name, data := range readFiles(t, filepath.Join(dir, "*.tar.gz")) {
		unzipped, err := gzip.NewReader(bytes.NewReader(data))
		h.Check(t, err)
		var text bytes.Buffer
		for entries := tar.NewReader(unzipped); ; {
			if _, err := entries.Next(); errors.Is(err, io.EOF) {
				break
			}
			_, err := text.ReadFrom(entries)
			h.Check(t, err)
		}
		if repository, version, isRelease := strings.Cut(strings.TrimSuffix(filepath.Base(name), ".tar.gz"), "@"); isRelease {
			found[item{repository, version}] = stampOfCSV(t, text.Bytes())
		} else {
			bundles, _ := readFBC(t, text.String())
			maps.Copy(found, bundles)
		}
	}
	return found
}

// readPublished returns what the catalog image in a repository holds.
func readPublished(t *testing.T, registry *ocitest.Registry, repository string, pulled map[string]int) stamps {
	if !registry.Has(repository + ":latest") {
		return stamps{}
	}
	files, _ := registry.Pull(repository + ":latest")
	var fbc strings.Builder
	for _, text := range files {
		fbc.WriteString(text)
	}
	found, images := readFBC(t, fbc.String())
	// OLM v1 cannot install a bundle that has no image.
	for i, image := range images {
		if image == "" {
			t.Fatalf("%v is published inline", i)
		}
	}
	pullBundles(t, registry, found, images, pulled)
	return found
}

// pullBundles returns the bundles whose images are in that registry. It pulls each that it has not seen before, and holds it against the catalog.
func pullBundles(t *testing.T, registry *ocitest.Registry, found stamps, images map[item]string, pulled map[string]int) stamps {
	there := found.where(func(i item) bool { return strings.HasPrefix(images[i], registry.Host+"/") })
	for i := range there {
		image := images[i]
		if pulled[image] == 0 {
			bundle, _ := registry.Pull(image)
			pulled[image] = stampOfCSV(t, []byte(bundle["manifests/clusterserviceversion.json"]))
		}
		if pulled[image] != found[i] {
			t.Fatalf("the catalog has push %d of %v, and its image has push %d", found[i], i, pulled[image])
		}
	}
	return there
}
