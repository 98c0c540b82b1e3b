package signature

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"catalogsync/internal/redact"
)

// Signer says who signed an image: a key, or an identity that signed with no key of its own.
type Signer struct {
	// KeyFile is the name of the key's file, without its folder.
	KeyFile string `json:"keyFile,omitempty"`
	// Fingerprint is the SHA-256 digest of the public key in DER form.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Issuer and Subject are those of a certificate, or of the config's entry for one.
	Issuer  string `json:"issuer,omitempty"`
	Subject string `json:"subject,omitempty"`
}

// String is one line, and shortens a key's fingerprint.
func (s Signer) String() string {
	if s.Fingerprint != "" {
		return redact.Line(fmt.Sprintf("key %s (%.23s)", s.KeyFile, s.Fingerprint))
	}
	return redact.Line(fmt.Sprintf("%s (issuer %s)", s.Subject, s.Issuer))
}

// Only the star is special in a subject, since a bot's name has brackets.
var onlyStars = strings.NewReplacer(`\`, `\\`, `?`, `\?`, `[`, `\[`)

// Covers reports whether a signer that the config names is, or has a pattern for, the one that made a signature.
func (s Signer) Covers(maker Signer) bool {
	if s.Fingerprint != "" {
		return s.Fingerprint == maker.Fingerprint
	}
	matches, _ := path.Match(onlyStars.Replace(s.Subject), maker.Subject) // With only stars, no pattern is malformed.
	return matches && maker.Subject != "" && s.Issuer == maker.Issuer
}

// Trusted returns the keys, and the identities as the policy has them.
func (k *Keys) Trusted() []Signer {
	var signers []Signer
	for _, each := range k.all {
		signers = append(signers, each.Signer)
	}
	return signers
}

// SignersOf returns the trusted signers of an image, or of its platforms, with exact subjects. It returns none unless the image is admitted.
func (k *Keys) SignersOf(e Evidence) []Signer {
	if k == nil || !k.Admit(e) {
		return nil
	}
	var signers []Signer
	for _, each := range k.all {
		for _, image := range append([]Evidence{e}, e.Platforms...) {
			i := slices.IndexFunc(image.Signatures, func(s Signature) bool { return k.made(each, s) && s.names(image.Digest) })
			if i < 0 {
				continue
			}
			signer := each.Signer
			if signer.Fingerprint == "" {
				signer = k.verdictOn(image.Signatures[i]).certified
			}
			if !slices.Contains(signers, signer) {
				signers = append(signers, signer)
			}
		}
	}
	return signers
}
