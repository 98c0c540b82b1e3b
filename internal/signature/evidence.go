package signature

import (
	"slices"

	"catalogsync/internal/intern"
	"catalogsync/internal/limit"
)

// These bound what a registry can make the daemon read for one image. MaxCount holds for each of the two forms.
const (
	MaxCount             = 100
	MaxSize  limit.Bytes = 128 << 10
)

// Signatures by other keys are stored up to this many bytes for an image, so that a key which is added later applies with no network.
const roomForOthers = 8 << 10

// Evidence is what is stored of an image's signatures. Other keys can judge it afresh.
// The zero value means that none have been fetched.
type Evidence struct {
	// Digest is the image's. It is empty if nobody knows which image a release came from.
	Digest     string      `json:"digest,omitempty"`
	Signatures []Signature `json:"signatures,omitempty"`
	// FetchedFor names the keys that were in use when the registry was last asked.
	FetchedFor KeysID `json:"fetchedFor,omitempty"`
	// Misplaced is set if a signature was found that names another digest.
	Misplaced bool `json:"misplaced,omitempty"`
	// PastLimits is set if some were too large or too many to be read.
	PastLimits bool `json:"pastLimits,omitempty"`
	// Platforms has an entry for each image of an index. Signatures on all of them count as one on the index.
	Platforms []Evidence `json:"platforms,omitempty"`
	// PlatformsKnown is set once the manifest has been read for them, which need not be done again.
	PlatformsKnown bool `json:"platformsKnown,omitempty"`
}

// Found is what a registry holds for an image. Nothing in it has been checked.
type Found struct {
	Signatures []Signature
	PastLimits bool
}

// Collect returns the evidence that a fetch gives. Earlier signatures by these keys stay, since only a change of keys withdraws trust.
func (k *Keys) Collect(digest string, found Found, earlier Evidence) Evidence {
	e := Evidence{Digest: digest, FetchedFor: k.id, PastLimits: found.PastLimits}
	e.Platforms, e.PlatformsKnown = slices.Clone(earlier.Platforms), earlier.PlatformsKnown
	var others []Signature
	awaited := slices.Clone(k.all)
	for i, s := range slices.Concat(earlier.Signatures, found.Signatures) {
		isNew := i >= len(earlier.Signatures)
		if !s.names(digest) {
			e.Misplaced = e.Misplaced || (isNew && s.subjects() != nil)
			continue
		}
		before := len(awaited)
		awaited = slices.DeleteFunc(awaited, func(candidate key) bool { return k.made(candidate, s) })
		if len(awaited) < before {
			if certified := k.verdictOn(s).certified; certified != (Signer{}) {
				s.Certified = k.root.note(s, certified)
			}
			e.Signatures = append(e.Signatures, s)
		} else if isNew {
			others = append(others, s)
		}
	}
	room := roomForOthers
	for _, s := range others {
		// The first is kept whatever its size, since it tells an image that another key signed from an unsigned one.
		isKept := slices.ContainsFunc(e.Signatures, func(kept Signature) bool { return kept.sum() == s.sum() })
		if size := s.Size(); !isKept && (size <= room || len(e.Signatures) == 0) {
			e.Signatures = append(e.Signatures, s)
			room -= size
		}
	}
	return e
}

// signedBy reports whether those keys have signed the image, or else each of its platforms.
func (k *Keys) signedBy(signers []key, e Evidence) bool {
	counts := func(s Signature) bool {
		return s.names(e.Digest) && slices.ContainsFunc(signers, func(signer key) bool { return k.made(signer, s) })
	}
	isUnsigned := func(platform Evidence) bool { return !k.signedBy(signers, platform) }
	return slices.ContainsFunc(e.Signatures, counts) || (len(e.Platforms) > 0 && !slices.ContainsFunc(e.Platforms, isUnsigned))
}

// Admit reports whether the keys have signed the image. Nil admits every image.
func (k *Keys) Admit(e Evidence) bool { return k == nil || k.signedBy(k.all, e) }

// AllSigned reports whether each of the keys has signed the image.
func (k *Keys) AllSigned(e Evidence) bool {
	return !slices.ContainsFunc(k.all, func(each key) bool { return !k.signedBy([]key{each}, e) })
}

// SignersID names those of the keys that have signed the image. It has the exact subjects too, since a pattern may be narrowed to one of them.
func (k *Keys) SignersID(e Evidence) KeysID {
	var parts []fingerprint
	for _, each := range k.all {
		if k.signedBy([]key{each}, e) {
			parts = append(parts, each.fingerprint)
		}
	}
	for _, signer := range k.SignersOf(e) {
		if signer.Subject != "" {
			parts = append(parts, fingerprintOf(signer.Subject))
		}
	}
	return k.idOf(parts...)
}

// Predates reports whether the registry has not been asked since those keys came into use. It may hold a signature by a new one.
func (e Evidence) Predates(k *Keys) bool { return k != nil && !k.TrustNobody() && e.FetchedFor != k.id }

// NeedFetch reports whether there is anything to gain by asking the registry again.
// A re-check also looks for the signatures of the other keys, one of which may be about to become the only one.
func (k *Keys) NeedFetch(e Evidence, recheck bool) bool {
	return !k.TrustNobody() && (e.Predates(k) || !k.Admit(e) || (recheck && !k.AllSigned(e)))
}

// materials lets the packages of an index share its certificate and proofs, of which each has a copy in the store.
var materials intern.Slices[byte]

// Interned returns the same evidence, in less memory.
func (e Evidence) Interned() Evidence {
	e.Signatures, e.Platforms = slices.Clone(e.Signatures), slices.Clone(e.Platforms)
	for i, s := range e.Signatures {
		e.Signatures[i].Material = materials.Shared(s.Material)
	}
	for i, platform := range e.Platforms {
		e.Platforms[i] = platform.Interned()
	}
	return e
}
