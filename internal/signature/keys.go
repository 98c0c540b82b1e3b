// Package signature decides whether cosign's signatures of an image are by trusted keys. It uses no network, and no transparency log.
package signature

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	sigstore "github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/options"

	"catalogsync/internal/imageref"
)

// KeysID names a set of keys and the names that they may sign under, whatever their order and their files.
type KeysID string

// Keys are those of one source, of which any one suffices. They never change. A source that checks no signature has nil.
type Keys struct {
	byFile map[string][]key
	all    []key
	// signedAs has the names under which an image may have been signed. If it is empty, any will do.
	signedAs []string
	id       KeysID
}

type key struct {
	fingerprint [sha256.Size]byte
	// verifiers has one for each way in which some release of cosign signs with such a key.
	verifiers []sigstore.Verifier
}

func newKey(public crypto.PublicKey) (key, error) {
	der, derErr := cryptoutils.MarshalPublicKeyToDER(public)
	current, currentErr := sigstore.LoadDefaultVerifier(public, options.WithED25519ph())
	older, olderErr := sigstore.LoadVerifier(public, crypto.SHA256)
	if errors.Join(derErr, currentErr, olderErr) != nil {
		return key{}, errors.New("its key is of a kind that cosign does not use; use ECDSA with P-256, P-384 or P-521, Ed25519, or RSA with 2048, 3072 or 4096 bits")
	}
	return key{sha256.Sum256(der), []sigstore.Verifier{current, older}}, nil
}

func (k key) made(s Signature) bool {
	return slices.ContainsFunc(k.verifiers, func(verifier sigstore.Verifier) bool {
		return verifier.VerifySignature(bytes.NewReader(s.Value), bytes.NewReader(s.message())) == nil
	})
}

// ReadKeys reads key files. It fails unless all are sound, with a line for each that is not.
// A nil list gives nil, which checks nothing. An empty one gives keys that admit nothing.
func ReadKeys(files []string) (*Keys, error) { return gather(files, readKeysIn) }

func readKeysIn(file string) ([]key, error) {
	data, err := ReadKeyFile(file)
	if err != nil {
		return nil, err
	}
	return parseKeyFile(data)
}

// Reread returns the keys that the same files hold now. A file that has broken keeps the keys that it had.
func (k *Keys) Reread() *Keys {
	reread, _ := gather(slices.AppendSeq([]string{}, maps.Keys(k.byFile)), func(file string) ([]key, error) {
		if found, err := readKeysIn(file); err == nil {
			return found, nil
		}
		return k.byFile[file], nil
	})
	return reread.SignedAs(k.signedAs)
}

// KeysAmong is ReadKeys for files that were read before. It opens none.
func KeysAmong(loaded []*Keys, files []string) (*Keys, error) {
	return gather(files, func(file string) ([]key, error) {
		for _, keys := range loaded {
			if keys != nil && keys.byFile[file] != nil {
				return keys.byFile[file], nil
			}
		}
		return nil, errors.New("it is not among the key files in use")
	})
}

func gather(files []string, keysIn func(file string) ([]key, error)) (*Keys, error) {
	if files == nil {
		return nil, nil
	}
	k := &Keys{byFile: map[string][]key{}}
	var problems []error
	for _, file := range files {
		found, err := keysIn(file)
		if err != nil {
			problems = append(problems, fmt.Errorf("key file %s: %w", file, err))
		}
		k.byFile[file] = found
		k.all = append(k.all, found...)
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	slices.SortFunc(k.all, func(a, b key) int { return bytes.Compare(a.fingerprint[:], b.fingerprint[:]) })
	k.all = slices.CompactFunc(k.all, func(a, b key) bool { return a.fingerprint == b.fingerprint })
	k.id = k.idOf(k.all)
	return k, nil
}

// idOf names some of the keys.
func (k *Keys) idOf(keys []key) KeysID {
	sum := sha256.New()
	for _, each := range keys {
		sum.Write(each.fingerprint[:])
	}
	sum.Write([]byte(strings.Join(k.signedAs, " ")))
	return KeysID(fmt.Sprintf("%.16x", sum.Sum(nil)))
}

// SignedAs returns keys that count a signature only if it was made under one of those names. With no names, any will do.
func (k *Keys) SignedAs(names []string) *Keys {
	if k == nil || len(names) == 0 {
		return k
	}
	narrowed := *k
	narrowed.signedAs = slices.Compact(slices.Sorted(slices.Values(names)))
	narrowed.id = narrowed.idOf(k.all)
	return &narrowed
}

// acceptsIdentity compares the tag too where a name has one. A name with none covers the repositories under it.
func (k *Keys) acceptsIdentity(s Signature) bool {
	if len(k.signedAs) == 0 {
		return true
	}
	identity, _, _ := strings.Cut(s.identity(), "@")
	signed, err := reference.ParseNormalizedNamed(identity)
	return err == nil && slices.ContainsFunc(k.signedAs, func(name string) bool {
		return signed.String() == name || imageref.IsUnder(signed.Name(), name)
	})
}

// TrustNobody reports whether signatures are checked, and every key has been withdrawn.
func (k *Keys) TrustNobody() bool { return k != nil && len(k.all) == 0 }

// ID is empty for nil.
func (k *Keys) ID() KeysID {
	if k == nil {
		return ""
	}
	return k.id
}

// Fingerprints has one for each key, which also covers the names that it may sign under. It is nil only if k is.
func (k *Keys) Fingerprints() []string {
	if k == nil {
		return nil
	}
	fingerprints := []string{}
	for _, each := range k.all {
		fingerprints = append(fingerprints, string(k.idOf([]key{each})))
	}
	return fingerprints
}
