package signature

import (
	"fmt"
	"reflect"
	"slices"

	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
)

// These bound what a registry can make the daemon read for one image. MaxCount holds for each of the two forms.
const (
	MaxCount             = 100
	MaxSize  limit.Bytes = 128 << 10
)

// Signatures by other keys are stored up to this many bytes for an image, so that a key which is added later applies with no network.
const roomForOthers = 8 << 10

// Evidence is what is stored of an image's signatures. It holds no verdict, so other keys can judge it afresh.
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
		signer := slices.IndexFunc(awaited, func(candidate key) bool { return k.acceptsIdentity(s) && candidate.made(s) })
		if signer >= 0 {
			e.Signatures = append(e.Signatures, s)
			awaited = slices.Delete(awaited, signer, signer+1)
		} else if isNew {
			others = append(others, s)
		}
	}
	room := roomForOthers
	for _, s := range others {
		// The first is kept whatever its size, since it tells an image that another key signed from an unsigned one.
		isKept := slices.ContainsFunc(e.Signatures, func(kept Signature) bool { return reflect.DeepEqual(kept, s) })
		if size := len(s.Payload) + len(s.Value); !isKept && (size <= room || len(e.Signatures) == 0) {
			e.Signatures = append(e.Signatures, s)
			room -= size
		}
	}
	return e
}

// signedBy reports whether those keys have signed the image, or else each of its platforms.
func (k *Keys) signedBy(signers []key, e Evidence) bool {
	counts := func(s Signature) bool { return s.names(e.Digest) && k.acceptsIdentity(s) && madeByAny(signers, s) }
	isUnsigned := func(platform Evidence) bool { return !k.signedBy(signers, platform) }
	return slices.ContainsFunc(e.Signatures, counts) || (len(e.Platforms) > 0 && !slices.ContainsFunc(e.Platforms, isUnsigned))
}

func madeByAny(signers []key, s Signature) bool {
	return slices.ContainsFunc(signers, func(signer key) bool { return signer.made(s) })
}

// Admit reports whether the keys have signed the image. Nil admits every image.
func (k *Keys) Admit(e Evidence) bool { return k == nil || k.signedBy(k.all, e) }

// Signers names those of the keys that have signed the image.
func (k *Keys) Signers(e Evidence) KeysID {
	return k.idOf(slices.DeleteFunc(slices.Clone(k.all), func(candidate key) bool { return !k.signedBy([]key{candidate}, e) }))
}

// Predates reports whether the registry has not been asked since those keys came into use. It may hold a signature by a new one.
func (e Evidence) Predates(k *Keys) bool { return k != nil && !k.TrustNobody() && e.FetchedFor != k.id }

// NeedFetch reports whether there is anything to gain by asking the registry again.
// A re-check also looks for the signatures of the other keys, one of which may be about to become the only one.
func (k *Keys) NeedFetch(e Evidence, recheck bool) bool {
	return !k.TrustNobody() && (e.Predates(k) || !k.Admit(e) || (recheck && k.Signers(e) != k.id))
}

// Refusal says why the keys do not admit the image. It is nil if they do.
func (k *Keys) Refusal(e Evidence) *finding.Note {
	note := func(code finding.Code, format string, args ...any) *finding.Note {
		return &finding.Note{Code: code, Message: fmt.Sprintf(format, args...)}
	}
	if k.Admit(e) {
		return nil
	}
	misnamed := slices.IndexFunc(e.Signatures, func(s Signature) bool { return madeByAny(k.all, s) })
	switch {
	case k.TrustNobody():
		return note(finding.UntrustedSignature, "verify.publicKeys lists no key, so no image is trusted")
	case e.FetchedFor == "":
		return note(finding.SignatureUnchecked, "it was stored without its signatures, so it is not served until a poll has fetched them")
	case e.Predates(k):
		return note(finding.SignatureUnchecked, "no key in verify.publicKeys made its stored signatures, so it is not served unless a poll finds another")
	case e.Digest == "":
		return note(finding.UnsignedImage, "it was stored from an earlier image, of which no signature is known")
	case e.PastLimits:
		return note(finding.LimitExceeded, "image %s has more than %d signatures or one larger than %s, "+
			"and none of those that were read is by a key in verify.publicKeys; delete the needless ones",
			e.Digest, MaxCount, MaxSize)
	case misnamed >= 0 && e.Signatures[misnamed].InBundle:
		return note(finding.UntrustedSignature,
			"image %s is signed in cosign 3's bundle form, which has no name for verify.signedAs to check; sign it with --new-bundle-format=false",
			e.Digest)
	case misnamed >= 0:
		return note(finding.UntrustedSignature, "image %s is signed as %.200q, which verify.signedAs does not list",
			e.Digest, e.Signatures[misnamed].identity())
	case len(e.Signatures) == 0 && slices.ContainsFunc(e.Platforms, func(platform Evidence) bool { return len(platform.Signatures) > 0 }):
		refused := slices.IndexFunc(e.Platforms, func(platform Evidence) bool { return !k.Admit(platform) })
		cause := k.Refusal(e.Platforms[refused])
		return note(cause.Code, "index %s has no signature of its own, so each of its platforms needs one: %s", e.Digest, cause.Message)
	case len(e.Signatures) > 0:
		return note(finding.UntrustedSignature,
			"image %s is signed, but by no key in verify.publicKeys; sign it with one of those, or add the signer's key", e.Digest)
	case e.Misplaced:
		return note(finding.UnsignedImage,
			"image %s is not signed: the signature that lies with it names another digest; sign this one with `cosign sign --key`", e.Digest)
	}
	return note(finding.UnsignedImage, "image %s is not signed; sign it with `cosign sign --key`, or copy its signature along with it", e.Digest)
}
