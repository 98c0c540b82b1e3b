// Package catalog is the model: bundles, the channels and packages that they make up, and snapshots of whole catalogs.
// Nothing in it changes once it is made. Manifests stay in the store, and are read on demand.
package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"catalogsync/internal/artifact"
	"catalogsync/internal/finding"
	"catalogsync/internal/lists"
)

// Package is an operator's channels and the bundles that they reach. It never changes.
type Package struct {
	Name           string        `json:"name"`
	DefaultChannel string        `json:"defaultChannel"`
	Channels       []Channel     `json:"channels"`
	Bundles        []*Bundle     `json:"bundles"`
	Deprecations   []Deprecation `json:"deprecations,omitempty"`

	digest      string
	listingSize int
	// authored is an fbc.Authored, if the package came from a file-based catalog.
	authored *storedJSON
	// declaredEdgesOnly forbids the FBC an edge past a bundle that it leaves out. It is set only if there is such a bundle.
	declaredEdgesOnly bool
}

// Deprecation is about a package, or about one of its channels or bundles.
type Deprecation = artifact.Deprecation

// NewPackage checks that OLM can use a package, and returns it with its digest. It sorts the channels and bundles
// by name, puts each channel's head first, and links the entries to their bundles. The draft is left as it was.
func NewPackage(draft Package) (*Package, error) {
	p := &Package{Name: draft.Name, DefaultChannel: draft.DefaultChannel, Deprecations: slices.Clone(draft.Deprecations), authored: draft.authored}
	if slices.Contains(draft.Bundles, nil) {
		return nil, fmt.Errorf("package %s: a bundle is nil", p.Name)
	}
	p.Bundles = slices.SortedFunc(slices.Values(draft.Bundles), func(a, b *Bundle) int { return strings.Compare(a.Name, b.Name) })
	p.Channels = slices.SortedFunc(slices.Values(draft.Channels), func(a, b Channel) int { return strings.Compare(a.Name, b.Name) })
	for i := range p.Channels {
		if err := p.Channels[i].link(p); err != nil {
			return nil, fmt.Errorf("package %s, channel %q: %w", p.Name, p.Channels[i].Name, err)
		}
	}
	if err := p.check(); err != nil {
		return nil, fmt.Errorf("package %s: %w", p.Name, err)
	}
	p.declaredEdgesOnly = draft.declaredEdgesOnly && len(p.inexpressible(new(finding.Report))) > 0
	p.digest, p.listingSize = p.computeDigest(), p.computeListingSize()
	return p, nil
}

// Digest depends on the served content alone.
func (p *Package) Digest() string { return p.digest }

// ListingSize is about how many bytes the package adds to ListBundles.
func (p *Package) ListingSize() int { return p.listingSize }

func (p *Package) computeListingSize() (size int) {
	for _, channel := range p.Channels {
		for _, entry := range channel.Entries {
			size += entry.Bundle.MessageSize(entry.Bundle.Image == "")
		}
	}
	return size
}

// Channel returns the channel of that name, or nil.
func (p *Package) Channel(name string) *Channel {
	return lists.Ref(p.Channels, func(c Channel) bool { return c.Name == name })
}

// Head returns the head of the default channel, which is what a new Subscription gets.
func (p *Package) Head() *Bundle { return p.Channel(p.DefaultChannel).Head().Bundle }

// Bundle returns the bundle of that name, or nil.
func (p *Package) Bundle(name string) *Bundle {
	if i, found := slices.BinarySearchFunc(p.Bundles, name, func(b *Bundle, name string) int { return strings.Compare(b.Name, name) }); found {
		return p.Bundles[i]
	}
	return nil
}

func (p *Package) check() error {
	if p.Name == "" {
		return errors.New("it has no name")
	}
	if p.Channel(p.DefaultChannel) == nil {
		return fmt.Errorf("the default channel %q is none of its channels", p.DefaultChannel)
	}
	inChannel := make(map[*Bundle]bool, len(p.Bundles))
	for i, channel := range p.Channels {
		if channel.Name == "" || (i > 0 && channel.Name == p.Channels[i-1].Name) {
			return fmt.Errorf("the channel name %q is empty or is used twice", channel.Name)
		}
		for _, entry := range channel.Entries {
			inChannel[entry.Bundle] = true
		}
	}
	for i, bundle := range p.Bundles {
		if bundle.Name == "" || (i > 0 && bundle.Name == p.Bundles[i-1].Name) {
			return fmt.Errorf("the bundle name %q is empty or is used twice", bundle.Name)
		} else if !inChannel[bundle] {
			return fmt.Errorf("bundle %s is in no channel", bundle.Name)
		}
	}
	for _, d := range p.Deprecations {
		switch {
		case d.Message == "" || (d.Channel != "" && d.Bundle != ""):
			return errors.New("a deprecation needs a message, and may name a channel or a bundle but not both")
		case d.Channel != "" && p.Channel(d.Channel) == nil, d.Bundle != "" && p.Bundle(d.Bundle) == nil:
			return fmt.Errorf("a deprecation names %q, which the package does not have", d.Channel+d.Bundle)
		}
	}
	return nil
}

// computeDigest must give one package the same digest in every release, so that replicas of two releases agree.
// Whatever is added to it must therefore add no bytes for a package that does not use it.
func (p *Package) computeDigest() string {
	type entry struct {
		Name     string   `json:"name"`
		Replaces string   `json:"replaces,omitempty"`
		Skips    []string `json:"skips,omitempty"`
		// SkipRange is set only where it is not the bundle's own, which the bundle's digest covers.
		SkipRange *string `json:"skipRange,omitempty"`
		// Repaired is set only where it changes an inline CSV.
		Repaired bool `json:"repaired,omitempty"`
	}
	type channel struct {
		Name    string  `json:"name"`
		Entries []entry `json:"entries"`
	}
	channels := make([]channel, len(p.Channels))
	for i, c := range p.Channels {
		channels[i] = channel{c.Name, make([]entry, len(c.Entries))}
		for j, e := range c.Entries {
			channels[i].Entries[j] = entry{Name: e.Name, Replaces: e.Replaces, Skips: e.Skips, Repaired: e.Repaired && e.Bundle.Image == ""}
			if e.SkipRange != e.Bundle.SkipRange {
				channels[i].Entries[j].SkipRange = new(e.SkipRange)
			}
		}
	}
	// Neither these types nor a hash can make encoding fail.
	sum := sha256.New()
	encoder := json.NewEncoder(sum)
	_ = encoder.Encode([]string{p.Name, p.DefaultChannel})
	_ = encoder.Encode(channels)
	for _, bundle := range p.Bundles {
		sum.Write([]byte(bundle.digest))
	}
	if len(p.Deprecations) > 0 {
		_ = encoder.Encode(p.Deprecations)
	}
	if p.authored != nil {
		_ = encoder.Encode(p.authored.Digest)
	}
	if p.declaredEdgesOnly {
		_ = encoder.Encode("declared edges only")
	}
	return "sha256:" + hex.EncodeToString(sum.Sum(nil))
}
