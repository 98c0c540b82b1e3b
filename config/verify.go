package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"catalogsync/internal/imageref"
	"catalogsync/internal/signature"
)

// Verify names the keys and the identities of which one must have signed each image of a source.
// If both lists are nil, no signature is checked. If they are otherwise empty, no image is trusted.
type Verify struct {
	PublicKeys Paths `mapstructure:"publicKeys"`
	// SignedAs has the names under which an image may have been signed. If it is empty, any will do.
	SignedAs   Names      `mapstructure:"signedAs"`
	Identities []Identity `mapstructure:"identities"`
	// TrustedRoot is the file with the Sigstore authorities that vouch for the identities.
	TrustedRoot string `mapstructure:"trustedRoot"`
}

// Identity is a signer that has no key of its own.
type Identity struct {
	Issuer string `mapstructure:"issuer"`
	// Subject must match the whole of a certificate's. A * in it stands for any text without a slash.
	Subject string `mapstructure:"subject"`
}

// IsSet reports whether signatures are checked.
func (v Verify) IsSet() bool { return v.PublicKeys != nil || v.Identities != nil }

// Policy is nil if no signature is checked.
func (v Verify) Policy() *signature.Policy {
	if !v.IsSet() {
		return nil
	}
	policy := &signature.Policy{KeyFiles: v.PublicKeys, TrustedRoot: v.TrustedRoot, SignedAs: v.SignedAs}
	for _, identity := range v.Identities {
		policy.Identities = append(policy.Identities, signature.Signer{Issuer: identity.Issuer, Subject: identity.Subject})
	}
	return policy
}

func (v Verify) files() Paths {
	if v.TrustedRoot == "" {
		return v.PublicKeys
	}
	return append(slices.Clip(v.PublicKeys), v.TrustedRoot)
}

// checkVerifyValues refuses a list that is written and has no value, as a template leaves it when a variable is not set.
// Once decoded, that would mean that nothing is checked, or that all its signers are withdrawn.
func checkVerifyValues(source any) error {
	written, _ := source.(map[string]any)
	section, hasSection := written["verify"]
	keys, _ := section.(map[string]any)
	identities, hasIdentities := keys["identities"]
	publicKeys, hasPublicKeys := keys["publickeys"]
	_, hasRoot := keys["trustedroot"]
	switch {
	case (hasIdentities || hasRoot) && identities == nil:
		return errors.New("verify.identities is empty; name an issuer and a subject, write [] to trust no identity, or leave it out along with trustedRoot")
	case hasSection && (hasPublicKeys || !hasIdentities) && publicKeys == nil:
		return errors.New("verify.publicKeys is empty; name a key's file, write [] to trust no key, or leave `verify` out to check no signature")
	}
	if signedAs, isWritten := keys["signedas"]; isWritten {
		if names, err := decodeNames(signedAs); err == nil && len(names) == 0 {
			return errors.New("verify.signedAs is empty; name a repository, or leave the key out to accept any")
		}
	}
	return nil
}

func (p *problems) verify(s Source) {
	v := s.Verify
	isPath := func(file string) bool {
		return file != "" && !strings.Contains(file, "-----") && !strings.Contains(file, "://")
	}
	p.require(!v.IsSet() || s.Type == TypeOCI || s.Image != "", "verify", "is for images, so for type oci, and for type fbc with `image`")
	for i, file := range v.PublicKeys {
		p.require(isPath(file), fmt.Sprintf("verify.publicKeys[%d]", i), "must be the path of a file that holds the key, such as cosign.pub")
	}
	for i, name := range v.SignedAs {
		isTagged := imageref.HasHost(name) && !strings.Contains(name, "@")
		p.require(isTagged || imageref.IsPrefix(name), fmt.Sprintf("verify.signedAs[%d]", i),
			"write it like registry.example.com/catalogs/curated, with no scheme, digest or wildcard; a tag may follow")
	}
	if len(v.Identities) > 0 || v.TrustedRoot != "" {
		p.require(isPath(v.TrustedRoot), "verify.trustedRoot",
			"must be the path of the file with the authorities that vouch for the identities, such as trusted_root.json")
	}
	for i, identity := range v.Identities {
		p.identity(fmt.Sprintf("verify.identities[%d]", i), identity)
	}
}

// likeRegexp finds what people paste from cosign's --certificate-identity-regexp, which here would match nothing.
var likeRegexp = regexp.MustCompile(`^\^|\$$|\\|\.\+|(^|[/@])\.\*|\(.*\|`)

func (p *problems) identity(key string, identity Identity) {
	p.require(strings.Contains(identity.Issuer, "://") && !strings.ContainsAny(identity.Issuer, `*^\ `), key+".issuer",
		"must be the exact URL of an OIDC issuer, such as https://token.actions.githubusercontent.com")
	p.require(strings.ContainsFunc(identity.Subject, unicode.IsLetter) || strings.ContainsFunc(identity.Subject, unicode.IsDigit), key+".subject",
		"must name a workflow or an account, since anybody can sign as somebody")
	p.require(!likeRegexp.MatchString(identity.Subject), key+".subject",
		"looks like a regular expression; write the whole subject, with * for any text without a slash")
}

// verifyFiles reads the files of the source at that key.
func (p *problems) verifyFiles(key string, v Verify) {
	for i, file := range v.PublicKeys {
		_, err := signature.ReadKeys(&signature.Policy{KeyFiles: []string{file}})
		p.require(err == nil, fmt.Sprintf("%s.verify.publicKeys[%d]", key, i), "%v", err)
	}
	_, err := signature.ReadKeys(&signature.Policy{TrustedRoot: v.TrustedRoot})
	p.require(err == nil, key+".verify.trustedRoot", "%v", err)
}
