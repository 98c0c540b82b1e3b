// Package signature decides whether cosign's signatures of an image are by trusted keys. It uses no network, and no transparency log.
package signature

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	sigstore "github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/options"
)

// KeysID names a set of keys, whatever their order and their files.
type KeysID string

// Keys are those of one source, of which any one suffices. They never change. A source that checks no signature has nil.
type Keys struct {
	byFile map[string][]key
	all    []key
	id     KeysID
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

// ReadKeys reads key files. It fails unless all are sound, with a line for each that is not. For no files it returns nil.
func ReadKeys(files []string) (*Keys, error) {
	return gather(files, func(file string) ([]key, error) {
		data, err := ReadKeyFile(file)
		if err != nil {
			return nil, err
		}
		return parseKeyFile(data)
	})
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
	if len(files) == 0 {
		return nil, nil
	}
	k := &Keys{byFile: map[string][]key{}}
	var problems []error
	for _, file := range files {
		found, err := keysIn(file)
		if err != nil {
			problems = append(problems, fmt.Errorf("key file %s: %w", file, err))
		}
		k.byFile[file], k.all = found, append(k.all, found...)
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	slices.SortFunc(k.all, func(a, b key) int { return bytes.Compare(a.fingerprint[:], b.fingerprint[:]) })
	k.all = slices.CompactFunc(k.all, func(a, b key) bool { return a.fingerprint == b.fingerprint })
	k.id = idOf(k.all)
	return k, nil
}

func idOf(keys []key) KeysID {
	var fingerprints strings.Builder
	for _, k := range keys {
		fingerprints.Write(k.fingerprint[:])
	}
	return KeysID(fmt.Sprintf("%.16x", sha256.Sum256([]byte(fingerprints.String()))))
}

// ID is empty for nil.
func (k *Keys) ID() KeysID {
	if k == nil {
		return ""
	}
	return k.id
}
