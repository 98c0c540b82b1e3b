package sync

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

const (
	// A poll may always remove this many artifacts, whatever share of the source they are.
	freeRemovals = 10
	// How far down a repository's releases to look for one that compiles, after the highest.
	releasesBack = 5
)

// plan is the difference between a listing and the store. Making one reads and writes nothing.
type plan struct {
	changed, unchanged []source.Item
	// unlisted keys are stored, or wanted from a partial list. They are read directly.
	unlisted []string
}

func makePlan(cfg config.Source, options catalog.Options, records map[string]store.Record, listing source.Listing) plan {
	p := plan{unchanged: make([]source.Item, 0, len(listing.Items))}
	seen := make(map[string]bool, len(listing.Items))
	salt := stampSalt(cfg, options)
	for _, item := range listing.Items {
		if seen[item.Key] || !cfg.Selects(item.Repository) {
			continue
		}
		seen[item.Key] = true
		if item = stamped(cfg, salt, item); records[item.Key].Stamp == item.Stamp {
			p.unchanged = append(p.unchanged, item)
		} else {
			p.changed = append(p.changed, item)
		}
	}
	unlisted := map[string]bool{}
	for key, record := range records {
		if !seen[key] && cfg.Selects(record.Repository) && listing.Failed[record.Repository] == nil {
			unlisted[key] = true
		}
	}
	if listing.Partial != "" {
		for _, name := range slices.Concat(cfg.Packages, cfg.Pins) {
			if name, _, _ = strings.Cut(name, ":"); !seen[name] && !strings.ContainsAny(name, `*?[\`) && cfg.Selects(name) {
				unlisted[name] = true
			}
		}
	}
	p.unlisted = slices.Sorted(maps.Keys(unlisted))
	return p
}

// stampSalt makes a change of settings look like a change in the list.
func stampSalt(cfg config.Source, options catalog.Options) string {
	return origin(cfg) + " " + options.Key()
}

// stamped returns an item with the releases worth trying, and a stamp over all that decides what is served.
func stamped(cfg config.Source, salt string, item source.Item) source.Item {
	pin := cfg.Pin(item.Repository)
	sum := sha256.Sum256([]byte(salt + "\x00" + pin + "\x00" + item.Stamp + "\x00" + strings.Join(item.Releases, "\x00")))
	item.Stamp = hex.EncodeToString(sum[:12])
	if item.Releases = item.Releases[:min(len(item.Releases), 1+releasesBack)]; pin != "" && !item.Bundle {
		item.Releases = []string{pin}
	}
	return item
}

func origin(cfg config.Source) string {
	if cfg.Type == config.TypeDirectory {
		return cfg.Path
	}
	return strings.TrimRight(cfg.Endpoint, "/") + "/" + cfg.RegistryNamespace
}

// tooManyRemovals reports whether removals look more like an accident than a clean-up.
func tooManyRemovals(removals, served, maxPercent int) bool {
	return removals > freeRemovals && removals*100 > served*maxPercent
}

// diff lists the packages that differ between two snapshots, by name.
func diff(before, after *catalog.Snapshot) []store.Change {
	version := func(m catalog.Member) string { return m.Channel(m.DefaultChannel).Head().Bundle.Version }
	var changes []store.Change
	for _, now := range after.Packages() {
		if old, held := before.Package(now.Name); !held {
			changes = append(changes, store.Change{Package: now.Name, Kind: "added", To: version(now)})
		} else if old.Digest() != now.Digest() {
			changes = append(changes, store.Change{Package: now.Name, Kind: "updated", From: version(old), To: version(now)})
		}
	}
	for _, old := range before.Packages() {
		if _, held := after.Package(old.Name); !held {
			changes = append(changes, store.Change{Package: old.Name, Kind: "removed", From: version(old)})
		}
	}
	slices.SortFunc(changes, func(a, b store.Change) int { return strings.Compare(a.Package, b.Package) })
	return changes
}
