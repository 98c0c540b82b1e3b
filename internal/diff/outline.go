package diff

import (
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
)

// Sixty-four bits tell two forms of one bundle apart, and the rest of a digest would be most of a stored outline.
const bundleDigestLength = 16

// Outline is all that a comparison needs of a package. It holds no manifests, so it is small enough to store.
type Outline struct {
	Name           string                `json:"name"`
	DefaultChannel string                `json:"defaultChannel"`
	Channels       []catalog.Channel     `json:"channels"`
	Bundles        []BundleOutline       `json:"bundles"`
	Deprecations   []catalog.Deprecation `json:"deprecations,omitempty"`
}

// BundleOutline is a bundle's place in the order of versions, and a sum of its content.
type BundleOutline struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Release string `json:"release,omitempty"`
	Digest  string `json:"digest"`
}

// OutlineOf returns a package's outline. Its entries have no Bundle, so it keeps no artifact in use.
func OutlineOf(pkg *catalog.Package) *Outline {
	o := &Outline{Name: pkg.Name, DefaultChannel: pkg.DefaultChannel, Channels: slices.Clone(pkg.Channels), Deprecations: pkg.Deprecations}
	for i := range o.Channels {
		entries := slices.Clone(o.Channels[i].Entries)
		for j := range entries {
			entries[j].Bundle = nil
		}
		o.Channels[i].Entries = entries
	}
	for _, b := range pkg.Bundles {
		digest := b.Digest()
		o.Bundles = append(o.Bundles, BundleOutline{b.Name, b.Version, b.Release, digest[max(0, len(digest)-bundleDigestLength):]})
	}
	return o
}

// side is one of the two forms of a package that are compared. That of an absent package is empty.
type side struct {
	Outline
	channels map[string]catalog.Channel
	bundles  map[string]BundleOutline
}

func sideOf(o *Outline) side {
	if o == nil {
		return side{}
	}
	return side{
		Outline:  *o,
		channels: byKey(o.Channels, func(c catalog.Channel) string { return c.Name }),
		bundles:  byKey(o.Bundles, func(b BundleOutline) string { return b.Name }),
	}
}

// head returns the head of a channel, or the zero value if there is no such channel.
func (s side) head(channel string) BundleOutline {
	if entries := s.channels[channel].Entries; len(entries) > 0 {
		return s.bundles[entries[0].Name]
	}
	return BundleOutline{}
}

func (s side) graph(channel string) *graph.Channel {
	var entries []graph.Entry
	for _, e := range s.channels[channel].Entries {
		entries = append(entries, graph.Entry{Node: s.bundles[e.Name].node(), Replaces: e.Replaces, Skips: e.Skips, SkipRange: e.SkipRange})
	}
	return graph.New(entries)
}

func (b BundleOutline) node() graph.Node {
	return graph.Node{Name: b.Name, Version: b.Version, Release: b.Release}
}

func byKey[T any, K comparable](items []T, key func(T) K) map[K]T {
	indexed := make(map[K]T, len(items))
	for _, item := range items {
		indexed[key(item)] = item
	}
	return indexed
}
