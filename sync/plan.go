package sync

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"catalogsync/config"
	"catalogsync/internal/source"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

// plan is the difference between a listing and the records. Making one reads and writes nothing.
type plan struct {
	changed, unchanged []source.Item
	// unlisted has the keys to ask the source about directly: those that are stored and
	// not listed, and those that the config names and a partial listing may have left out.
	unlisted []string
}

func makePlan(cfg config.Source, listing source.Listing, records map[string]store.Record, doubts status.Doubts, fingerprint func(source.Item) string) plan {
	p := plan{unchanged: make([]source.Item, 0, len(listing.Items))}
	listed := make(map[string]bool, len(listing.Items))
	for _, item := range listing.Items {
		if listed[item.Key] || !source.Selects(cfg, item.Key, item.Repository) {
			continue
		}
		listed[item.Key] = true
		if records[item.Key].Fingerprint == fingerprint(item) {
			p.unchanged = append(p.unchanged, item)
		} else {
			p.changed = append(p.changed, item)
		}
	}
	unlisted := sets.New(beyondListing(cfg, listing)...)
	for key, record := range records {
		if !listed[key] && source.Selects(cfg, key, record.Repository) && !doubts.Has(status.ListingFailed, record.Repository) {
			unlisted.Insert(key)
		}
	}
	p.unlisted = slices.Sorted(maps.Keys(unlisted))
	return p
}

// beyondListing returns the repositories that the config names and a partial listing may have left out.
func beyondListing(cfg config.Source, listing source.Listing) (keys []string) {
	if listing.Partial == "" {
		return nil
	}
	for _, name := range slices.Concat(cfg.Packages, cfg.Pins) {
		name, _, _ = strings.Cut(name, ":")
		isListed := slices.ContainsFunc(listing.Items, func(item source.Item) bool { return item.Key == name })
		if !isListed && !strings.ContainsAny(name, `*?[\`) && cfg.Selects(name) {
			keys = append(keys, name)
		}
	}
	return keys
}
