// Package catalog turns operator manifests into checked packages, and packages into
// immutable catalogs. A package is compiled once, to a file; its manifests stay in that file.
package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
)

// Package is an operator's channels and the bundles that they reach. It never changes.
type Package struct {
	Name           string    `json:"name"`
	DefaultChannel string    `json:"defaultChannel"`
	Channels       []Channel `json:"channels"`
	Bundles        []*Bundle `json:"bundles"`

	digest string
}

// Channel is an upgrade graph. Its entries start with the head.
type Channel struct {
	Name    string  `json:"name"`
	Entries []Entry `json:"entries"`
}

// Entry is a bundle with the edges that it has in one channel.
type Entry struct {
	Name     string   `json:"name"`
	Replaces string   `json:"replaces,omitempty"`
	Skips    []string `json:"skips,omitempty"`
	Bundle   *Bundle  `json:"-"`
}

// GVK names an API.
type GVK struct {
	Group   string `json:"group"`
	Kind    string `json:"kind"`
	Version string `json:"version"`
}

// Digest depends on the served content alone.
func (p *Package) Digest() string { return p.digest }

// Channel returns the channel of that name, or nil.
func (p *Package) Channel(name string) *Channel {
	if i := slices.IndexFunc(p.Channels, func(c Channel) bool { return c.Name == name }); i >= 0 {
		return &p.Channels[i]
	}
	return nil
}

// Head is the entry that a new Subscription installs.
func (c *Channel) Head() Entry { return c.Entries[0] }

// Entry returns the entry of that name, or nil.
func (c *Channel) Entry(name string) *Entry {
	if i := slices.IndexFunc(c.Entries, func(e Entry) bool { return e.Name == name }); i >= 0 {
		return &c.Entries[i]
	}
	return nil
}

// Supersedes reports whether the entry replaces or skips the named CSV.
func (e Entry) Supersedes(name string) bool {
	return name != "" && (e.Replaces == name || slices.Contains(e.Skips, name))
}

// seal links entries to their bundles and computes the digest.
func (p *Package) seal() {
	sum := sha256.New()
	encoder := json.NewEncoder(sum)
	_ = encoder.Encode([]string{p.Name, p.DefaultChannel}) // Neither strings nor a hash can fail.
	_ = encoder.Encode(p.Channels)
	bundles := make(map[string]*Bundle, len(p.Bundles))
	for _, bundle := range p.Bundles {
		bundles[bundle.Name] = bundle
		sum.Write([]byte(bundle.digest))
	}
	for _, channel := range p.Channels {
		for i := range channel.Entries {
			channel.Entries[i].Bundle = bundles[channel.Entries[i].Name]
		}
	}
	p.digest = "sha256:" + hex.EncodeToString(sum.Sum(nil))
}
