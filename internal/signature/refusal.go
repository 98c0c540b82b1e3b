package signature

import (
	"fmt"
	"slices"

	"catalogsync/internal/finding"
)

func note(code finding.Code, format string, args ...any) *finding.Note {
	return &finding.Note{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Refusal says why the keys do not admit the image. It is nil if they do.
func (k *Keys) Refusal(e Evidence) *finding.Note {
	if k.Admit(e) {
		return nil
	}
	listed, command := "key in verify.publicKeys", "`cosign sign --key`"
	if k.hasIdentities() {
		listed, command = "key or identity in verify", "`cosign sign`"
	}
	misnamed := slices.IndexFunc(e.Signatures, func(s Signature) bool { return len(k.verdictOn(s).makers) > 0 })
	switch {
	case k.TrustNobody():
		return note(finding.UntrustedSignature, "verify lists no key and no identity, so no image is trusted")
	case e.FetchedFor == "":
		return note(finding.SignatureUnchecked, "it was stored without its signatures, so it is not served until a poll has fetched them")
	case e.Predates(k):
		return note(finding.SignatureUnchecked, "no %s made its stored signatures, so it is not served unless a poll finds another", listed)
	case e.Digest == "":
		return note(finding.UnsignedImage, "it was stored from an earlier image, of which no signature is known")
	case e.PastLimits:
		return note(finding.LimitExceeded, "image %s has more than %d signatures or one larger than %s, "+
			"and none of those that were read is by a %s; delete the needless ones", e.Digest, MaxCount, MaxSize, listed)
	case misnamed >= 0 && e.Signatures[misnamed].InBundle:
		return note(finding.UntrustedSignature,
			"image %s is signed in cosign 3's bundle form, which has no name for verify.signedAs to check; sign it with --new-bundle-format=false",
			e.Digest)
	case misnamed >= 0:
		return note(finding.UntrustedSignature, "image %s is signed as %.200q, which verify.signedAs does not list",
			e.Digest, e.Signatures[misnamed].signedAs())
	case len(e.Signatures) == 0 && slices.ContainsFunc(e.Platforms, func(platform Evidence) bool { return len(platform.Signatures) > 0 }):
		refused := slices.IndexFunc(e.Platforms, func(platform Evidence) bool { return !k.Admit(platform) })
		cause := k.Refusal(e.Platforms[refused])
		return note(cause.Code, "index %s has no signature of its own, so each of its platforms needs one: %s", e.Digest, cause.Message)
	case len(e.Signatures) > 0:
		return note(finding.UntrustedSignature, "image %s is signed, but by no %s; %s", e.Digest, listed, k.adviceOn(e.Signatures))
	case e.Misplaced:
		return note(finding.UnsignedImage,
			"image %s is not signed: the signature that lies with it names another digest; sign this one with %s", e.Digest, command)
	}
	return note(finding.UnsignedImage, "image %s is not signed; sign it with %s, or copy its signature along with it", e.Digest, command)
}

// adviceOn says what is known of signatures that nobody who is trusted has made. It names only a signer that the trusted root vouches for.
func (k *Keys) adviceOn(signatures []Signature) string {
	advice := "sign it with one of those, or add the signer's key"
	for _, s := range signatures {
		switch v := k.verdictOn(s); {
		case v.certified != Signer{}:
			return "its signer is " + v.certified.String()
		case v.uncertified != nil:
			advice = fmt.Sprintf("verify.trustedRoot does not vouch for its keyless signature, and may be out of date: %.300q", v.uncertified.Error())
		case s.Material != nil:
			advice = "it has a keyless signature, which counts only under verify.identities"
		}
	}
	return advice
}
