// Package signature decides whether cosign's signatures of an image are by trusted keys or identities. It uses no network.
//
// A key's signature is checked against that key alone. A keyless one carries a certificate and proofs of when it was made,
// which are checked against a trusted root. The time of the check plays no part, so a stored signature never expires.
package signature

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/utils/lru"

	"catalogsync/internal/imageref"
)

// Policy says whose signatures count. With no key file and no identity, nobody's do.
type Policy struct {
	KeyFiles []string
	// Identities have an Issuer and a Subject, in which * stands for any text without a slash.
	Identities []Signer
	// TrustedRoot is the file with the authorities that vouch for the identities.
	TrustedRoot string
	// SignedAs has the names under which an image may have been signed. If it is empty, any will do.
	SignedAs []string
}

// KeysID names all that a policy trusts, whatever its order and its files.
type KeysID string

// Keys are the keys and the identities of one source, of which any one suffices. They never change. A source that checks no signature has nil.
type Keys struct {
	policy Policy
	byFile map[string][]key
	root   *trustedRoot
	// all has the keys, and then the identities.
	all []key
	id  KeysID
	// verdicts has one for each signature that was lately checked, since a poll asks about it many times.
	verdicts *lru.Cache
}

// reader gives the content of the files that a policy names.
type reader struct {
	keys func(file string) ([]key, error)
	root func(file string) (*trustedRoot, error)
}

// ReadKeys reads a policy's files. It fails unless all are sound, with a line for each that is not. A nil policy gives nil, which checks nothing.
func ReadKeys(policy *Policy) (*Keys, error) {
	return gather(policy, reader{readKeysIn, readTrustedRoot})
}

// Reread returns the keys that the same files hold now. A file that has broken keeps what it had.
func (k *Keys) Reread() *Keys {
	reread, _ := gather(&k.policy, reader{
		keys: func(file string) ([]key, error) {
			if found, err := readKeysIn(file); err == nil {
				return found, nil
			}
			return k.byFile[file], nil
		},
		root: func(file string) (*trustedRoot, error) {
			if found, err := readTrustedRoot(file); err == nil {
				return found, nil
			}
			return k.root, nil
		},
	})
	return reread
}

// KeysAmong is ReadKeys for files that were read before. It opens none.
func KeysAmong(loaded []*Keys, policy *Policy) (*Keys, error) {
	errNotInUse := errors.New("it is not among the files in use")
	return gather(policy, reader{
		keys: func(file string) ([]key, error) {
			for _, keys := range loaded {
				if keys != nil && keys.byFile[file] != nil {
					return keys.byFile[file], nil
				}
			}
			return nil, errNotInUse
		},
		root: func(file string) (*trustedRoot, error) {
			for _, keys := range loaded {
				if keys != nil && keys.policy.TrustedRoot == file {
					return keys.root, nil
				}
			}
			return nil, errNotInUse
		},
	})
}

func gather(policy *Policy, read reader) (*Keys, error) {
	if policy == nil {
		return nil, nil
	}
	k := &Keys{policy: *policy, byFile: map[string][]key{}, verdicts: lru.New(keptVerdicts)}
	k.policy.SignedAs = slices.Compact(slices.Sorted(slices.Values(policy.SignedAs)))
	var problems []error
	var keys, identities []key
	for _, file := range policy.KeyFiles {
		found, err := read.keys(file)
		if err != nil {
			problems = append(problems, fmt.Errorf("key file %s: %w", file, err))
		}
		k.byFile[file] = found
		keys = append(keys, found...)
	}
	for _, identity := range policy.Identities {
		identities = append(identities, newIdentity(identity))
	}
	if policy.TrustedRoot != "" || len(identities) > 0 {
		var err error
		if k.root, err = read.root(policy.TrustedRoot); err != nil {
			problems = append(problems, fmt.Errorf("trusted root %s: %w", policy.TrustedRoot, err))
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	k.all = slices.Concat(distinct(keys), distinct(identities))
	k.id = k.idOf(k.parts()...)
	return k, nil
}

func distinct(keys []key) []key {
	slices.SortStableFunc(keys, func(a, b key) int { return bytes.Compare(a.fingerprint[:], b.fingerprint[:]) })
	return slices.CompactFunc(keys, func(a, b key) bool { return a.fingerprint == b.fingerprint })
}

func (k *Keys) hasIdentities() bool { return len(k.policy.Identities) > 0 }

// parts has a fingerprint for each thing that is trusted.
func (k *Keys) parts() []fingerprint {
	var parts []fingerprint
	for _, each := range k.all {
		parts = append(parts, each.fingerprint)
	}
	if k.hasIdentities() {
		parts = append(parts, k.root.parts...)
	}
	return parts
}

// idOf names some of the parts, and the names that they may sign under. Stores hold such names, so those of keys must stay as they are.
func (k *Keys) idOf(parts ...fingerprint) KeysID {
	sum := sha256.New()
	for _, part := range parts {
		sum.Write(part[:])
	}
	sum.Write([]byte(strings.Join(k.policy.SignedAs, " ")))
	return KeysID(fmt.Sprintf("%.16x", sum.Sum(nil)))
}

// acceptsName compares the tag too where a name has one. A name with none covers the repositories under it.
func (k *Keys) acceptsName(s Signature) bool {
	if len(k.policy.SignedAs) == 0 {
		return true
	}
	written, _, _ := strings.Cut(s.signedAs(), "@")
	signed, err := reference.ParseNormalizedNamed(written)
	return err == nil && slices.ContainsFunc(k.policy.SignedAs, func(name string) bool {
		return signed.String() == name || imageref.IsUnder(signed.Name(), name)
	})
}

// TrustNobody reports whether signatures are checked, and every key and identity has been withdrawn.
func (k *Keys) TrustNobody() bool { return k != nil && len(k.all) == 0 }

// ID is empty for nil.
func (k *Keys) ID() KeysID {
	if k == nil {
		return ""
	}
	return k.id
}

// Fingerprints has one for each key, identity and authority, which also covers the names that may be signed under. It is nil only if k is.
// Keys that have all the fingerprints of others admit all that those do. So a root that only gains an authority withdraws nothing.
func (k *Keys) Fingerprints() []string {
	if k == nil {
		return nil
	}
	fingerprints := []string{}
	for _, part := range k.parts() {
		fingerprints = append(fingerprints, string(k.idOf(part)))
	}
	return fingerprints
}
