package signature

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
)

// Signer says who signed an image: a key, or an identity that signed with no key of its own.
type Signer struct {
	// KeyFile is the name of the key's file, without its folder.
	KeyFile string `json:"keyFile,omitempty"`
	// Fingerprint is the SHA-256 digest of the public key in DER form.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Issuer and Subject are those of the certificate, so Subject is exact even where the config has a pattern.
	Issuer  string `json:"issuer,omitempty"`
	Subject string `json:"subject,omitempty"`
}

// String shortens a key's fingerprint. A subject is somebody else's text, which the caller must keep from acting as anything more.
func (s Signer) String() string {
	if s.Fingerprint != "" {
		return fmt.Sprintf("key %s (%.23s)", s.KeyFile, s.Fingerprint)
	}
	return fmt.Sprintf("%s (issuer %s)", s.Subject, s.Issuer)
}

// SignersOf returns the trusted signers of an image, or those of its platforms. It returns none unless the image is admitted.
func (k *Keys) SignersOf(e Evidence) []Signer {
	if k == nil || !k.Admit(e) {
		return nil
	}
	var signers []Signer
	for _, each := range k.all {
		signed := func(image Evidence) bool { return k.signedBy([]key{each}, image) }
		if signed(e) || slices.ContainsFunc(e.Platforms, signed) {
			signers = append(signers, Signer{KeyFile: k.fileOf(each), Fingerprint: fmt.Sprintf("sha256:%x", each.fingerprint)})
		}
	}
	return signers
}

func (k *Keys) fileOf(wanted key) string {
	for _, file := range slices.Sorted(maps.Keys(k.byFile)) {
		if slices.ContainsFunc(k.byFile[file], func(each key) bool { return each.fingerprint == wanted.fingerprint }) {
			return filepath.Base(file)
		}
	}
	return ""
}
