package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"slices"
	"strings"
)

// Snapshot is a catalog at one moment. It stays whole for as long as anyone holds it.
type Snapshot struct {
	members []Member
	extras  []Extras
	bundles int
	digest  string
}

// NewSnapshot returns a catalog of packages with distinct names.
func NewSnapshot(members []Member) *Snapshot {
	s := &Snapshot{members: append([]Member(nil), members...)}
	slices.SortFunc(s.members, func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
	sum := sha256.New()
	for _, member := range s.members {
		_, _ = io.WriteString(sum, member.digest)
		s.bundles += len(member.Bundles)
	}
	s.digest = "sha256:" + hex.EncodeToString(sum.Sum(nil))
	return s
}

// WithExtras returns the snapshot with blobs that belong to no package.
func (s *Snapshot) WithExtras(extras []Extras) *Snapshot {
	if len(extras) == 0 {
		return s
	}
	with, sum := *s, sha256.New()
	_, _ = io.WriteString(sum, s.digest)
	for _, e := range extras {
		_, _ = io.WriteString(sum, e.stored.Digest)
	}
	with.extras, with.digest = slices.Concat(s.extras, extras), "sha256:"+hex.EncodeToString(sum.Sum(nil))
	return &with
}

// Extras returns the blobs that belong to no package. The caller must not change them.
func (s *Snapshot) Extras() []Extras { return s.extras }

// Digest depends on the served content alone, so it is the same across restarts and replicas.
func (s *Snapshot) Digest() string { return s.digest }

// Packages returns the packages sorted by name. The caller must not change them.
func (s *Snapshot) Packages() []Member { return s.members }

// BundleCount counts a bundle once, however many channels hold it.
func (s *Snapshot) BundleCount() int { return s.bundles }

// Package finds a package by name.
func (s *Snapshot) Package(name string) (Member, bool) {
	i, found := slices.BinarySearchFunc(s.members, name, func(m Member, name string) int { return strings.Compare(m.Name, name) })
	if !found {
		return Member{}, false
	}
	return s.members[i], true
}
