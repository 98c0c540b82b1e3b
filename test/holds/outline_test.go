package holds

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/util/yaml"

	"catalogsync/internal/store"
	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
)

// tickLength is the unit of a stoppedClock.
const tickLength = time.Minute

// stoppedClock is the time by which a store counts ages. Ages stand still while the system's clock is less than a day behind the
// time in the store, so a time some hours ahead is the daemon's own, however slow the machine is.
type stoppedClock struct {
	start time.Time
	ticks int
}

func newStoppedClock() *stoppedClock {
	return &stoppedClock{start: time.Now().Add(3 * time.Hour).Truncate(time.Second)}
}

// setIn writes the time to the store beside a config, which it makes if there is none.
func (c *stoppedClock) setIn(t *testing.T, config string) {
	t.Helper()
	s, err := store.Open(filepath.Join(filepath.Dir(config), "data"), slog.New(slog.DiscardHandler))
	harness.Check(t, err)
	harness.Check(t, s.SetNote("ages/clock", []byte(c.start.Add(time.Duration(c.ticks)*tickLength).Format(time.RFC3339))))
	harness.Check(t, s.Close())
}

// outlines are the packages of a catalog, by name.
type outlines map[string]outline

// outline is what a hold bears on in one package. The zero value is a package that is absent.
type outline struct {
	Default string
	// Channels has the entries by channel and then by name, and Bundles has the bundles by name.
	Channels map[string]map[string]fbctest.Entry
	Bundles  map[string]bundleForm
}

// bundleForm is a bundle with one content.
type bundleForm struct{ Package, Name, Version, Content string }

func (o outline) has(channel, bundle string) bool { return o.Channels[channel][bundle].Name != "" }

// headOf returns the entry that no other replaces or skips.
func (o outline) headOf(channel string) bundleForm {
	heads := maps.Clone(o.Channels[channel])
	for _, entry := range o.Channels[channel] {
		delete(heads, entry.Replaces)
		for _, skipped := range entry.Skips {
			delete(heads, skipped)
		}
	}
	for name := range heads {
		return o.Bundles[name]
	}
	return bundleForm{}
}

func (b bundleForm) compare(other bundleForm) int {
	return semver.MustParse(b.Version).Compare(semver.MustParse(other.Version))
}

func (o outline) String() string {
	var parts []string
	for _, channel := range slices.Sorted(maps.Keys(o.Channels)) {
		var bundles []bundleForm
		for name := range o.Channels[channel] {
			bundles = append(bundles, o.Bundles[name])
		}
		slices.SortFunc(bundles, bundleForm.compare)
		if channel == o.Default {
			channel = "*" + channel
		}
		channel += ":"
		for _, bundle := range bundles {
			channel += fmt.Sprintf(" %s/%.4s", bundle.Version, bundle.Content)
		}
		parts = append(parts, channel)
	}
	return strings.Join(parts, "; ")
}

// outlineBlob has the fields of every schema that an outline needs.
type outlineBlob struct {
	Schema, Package, Name, DefaultChannel, Image string
	Entries                                      []fbctest.Entry
	RelatedImages                                []fbctest.RelatedImage
	Properties                                   []struct {
		Type  string
		Value any
	}
}

// form goes by the image alone if that is named by its digest, since such a bundle is the same however it is described.
func (b outlineBlob) form(t *testing.T) bundleForm {
	form, parts := bundleForm{Package: b.Package, Name: b.Name}, []string{b.Image}
	for _, property := range b.Properties {
		if property.Type == "olm.package" {
			form.Version = property.Value.(map[string]any)["version"].(string)
		}
		text, err := json.Marshal(property)
		harness.Check(t, err)
		parts = append(parts, string(text))
	}
	for _, related := range b.RelatedImages {
		parts = append(parts, related.Image)
	}
	slices.Sort(parts)
	if _, digest, isPinned := strings.Cut(b.Image, "@"); isPinned {
		parts = []string{digest}
	}
	form.Content = fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(slices.Compact(parts), "\n"))))
	return form
}

// outlineReader reads each distinct file once. A file holds whole packages.
type outlineReader map[[sha256.Size]byte]outlines

func (r outlineReader) file(t *testing.T, data []byte) outlines {
	t.Helper()
	key := sha256.Sum256(data)
	if r[key] != nil {
		return r[key]
	}
	all := outlines{}
	for decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(data), 64); ; {
		var blob outlineBlob
		err := decoder.Decode(&blob)
		if errors.Is(err, io.EOF) {
			r[key] = all
			return all
		}
		harness.Check(t, err)
		switch blob.Schema {
		case fbctest.SchemaPackage:
			all[blob.Name] = outline{blob.DefaultChannel, map[string]map[string]fbctest.Entry{}, map[string]bundleForm{}}
		case fbctest.SchemaBundle:
			all[blob.Package].Bundles[blob.Name] = blob.form(t)
		case fbctest.SchemaChannel:
			entries := map[string]fbctest.Entry{}
			for _, entry := range blob.Entries {
				entries[entry.Name] = entry
			}
			all[blob.Package].Channels[blob.Name] = entries
		}
	}
}

// folder reads a catalog that has a folder for each package.
func (r outlineReader) folder(t *testing.T, dir string) outlines {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*", "catalog*"))
	harness.Check(t, err)
	all := outlines{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		harness.Check(t, err)
		maps.Copy(all, r.file(t, data))
	}
	return all
}
