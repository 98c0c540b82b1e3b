// Package recall gives a new store the memory of a catalog that has holds. It comes from another replica, or from the catalog's published image.
// Without it, a lost store would release all that is waiting, and take away all that is retained.
package recall

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/age"
	"catalogsync/internal/build"
	"catalogsync/internal/limit"
	"catalogsync/internal/memory"
)

const (
	// recordVersion rises only if an earlier release would misread a record.
	recordVersion = 1
	// maxRecordSize bounds a record that is read. A record that is written stops carrying bundles at maxCarried, which keeps it well below that.
	maxRecordSize limit.Bytes = 256 << 20
	maxCarried    limit.Bytes = 48 << 20
)

// Record is the memory of a catalog in a form that needs no store. Other releases read its JSON.
// It has no time of its own, so it changes only when the memory does.
type Record struct {
	Version int `json:"version"`
	// Stages ends with the catalog itself.
	Stages []stage `json:"stages"`
}

type stage struct {
	Name     string                   `json:"name"`
	Keys     map[string][]string      `json:"keys,omitempty"`
	Packages map[string]outline       `json:"packages"`
	Seen     map[string]age.Sightings `json:"seen,omitempty"`
}

// outline is a package as it was served.
type outline struct {
	memory.Note
	DefaultChannel string                `json:"defaultChannel"`
	Channels       []catalog.Channel     `json:"channels"`
	Deprecations   []catalog.Deprecation `json:"deprecations,omitempty"`
	Bundles        []servedBundle        `json:"bundles"`
	// Carried has the bundles that the reader could get from nowhere else.
	Carried *catalog.Portable `json:"carried,omitempty"`
}

type servedBundle struct {
	Name      string `json:"name"`
	Version   string `json:"version"`
	Release   string `json:"release,omitempty"`
	SkipRange string `json:"skipRange,omitempty"`
	// Image is from before `serveImages` and `rewriteImages`.
	Image     string `json:"image,omitempty"`
	Digest    string `json:"digest,omitempty"`
	ContentID string `json:"content,omitempty"`
}

// ForReplica returns the record of a derived catalog. It carries the bundles that the sources no longer offer.
func ForReplica(b *build.Build, name string) (*Record, error) {
	return recordOf(b, name, func(c *build.Catalog, pkg string, bundle *catalog.Bundle) bool {
		return find(offers(b, c, pkg, c.Curation.Memory.Packages[pkg].Source), bundle.Name, bundle.ContentID()) == nil
	})
}

// ForImage returns the record that is kept beside a derived catalog's image. The image has what the catalog serves. The record carries what
// an earlier stage serves while a later one waits for it, since that stage must retain it if its source has replaced it by the next run.
func ForImage(b *build.Build, name string) (*Record, error) {
	type key struct{ from, pkg, bundle string }
	awaited := map[key]bool{}
	for _, later := range b.Config.Stages(name) {
		for _, waiting := range b.Catalog(later.Name).Curation.Waiting {
			for _, earlier := range b.Config.Stages(later.Name) {
				if earlier != later {
					awaited[key{earlier.Name, waiting.Package, waiting.Bundle}] = true
				}
			}
		}
	}
	return recordOf(b, name, func(c *build.Catalog, pkg string, bundle *catalog.Bundle) bool {
		return awaited[key{c.Name, pkg, bundle.Name}]
	})
}

func recordOf(b *build.Build, name string, carries func(c *build.Catalog, pkg string, bundle *catalog.Bundle) bool) (*Record, error) {
	record, room := &Record{Version: recordVersion}, maxCarried
	for _, cfg := range b.Config.Stages(name) {
		c := b.Catalog(cfg.Name)
		remembered := c.Curation.Memory
		s := stage{Name: c.Name, Keys: remembered.Keys, Packages: map[string]outline{}, Seen: c.Curation.Sightings()}
		for _, pkg := range slices.Sorted(maps.Keys(remembered.Packages)) {
			form := remembered.Packages[pkg].Form()
			if form == nil {
				continue
			}
			var carried []*catalog.Bundle
			for _, bundle := range form.Bundles {
				if size := limit.Bytes(bundle.MessageSize(true)); size <= room && !bundle.IsPlaceholder() && carries(c, pkg, bundle) {
					carried, room = append(carried, bundle), room-size
				}
			}
			o := outlineOf(form, remembered.Packages[pkg].Note)
			if len(carried) > 0 {
				var err error
				if o.Carried, err = form.Portable(carried); err != nil {
					return nil, fmt.Errorf("package %s: %w", pkg, err)
				}
			}
			s.Packages[pkg] = o
		}
		record.Stages = append(record.Stages, s)
	}
	return record, nil
}

func outlineOf(form *catalog.Package, note memory.Note) outline {
	o := outline{Note: note, DefaultChannel: form.DefaultChannel, Channels: form.Channels, Deprecations: form.Deprecations}
	for _, b := range form.Bundles {
		o.Bundles = append(o.Bundles, servedBundle{b.Name, b.Version, b.Release, b.SkipRange, b.Image, b.Digest(), b.ContentID()})
	}
	return o
}

// bundle returns the zero value if the package has none of that name.
func (o outline) bundle(name string) servedBundle {
	if i := slices.IndexFunc(o.Bundles, func(b servedBundle) bool { return b.Name == name }); i >= 0 {
		return o.Bundles[i]
	}
	return servedBundle{}
}

// stage returns nil if the record has none of that name.
func (r *Record) stage(name string) *stage {
	if i := slices.IndexFunc(r.Stages, func(s stage) bool { return s.Name == name }); i >= 0 {
		return &r.Stages[i]
	}
	return nil
}

func decode(from io.Reader) (*Record, error) {
	var record Record
	if err := json.NewDecoder(io.LimitReader(from, int64(maxRecordSize))).Decode(&record); err != nil {
		return nil, fmt.Errorf("it is malformed, cut short or larger than %s: %w", maxRecordSize, err)
	}
	if record.Version != recordVersion || len(record.Stages) == 0 {
		return nil, fmt.Errorf("it has version %d and %d stages, and this release reads only version %d", record.Version, len(record.Stages), recordVersion)
	}
	return &record, nil
}
