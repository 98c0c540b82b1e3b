package signature

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	sigstore "github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/options"
)

// keptVerdicts is more than the signatures of the largest public catalog, in a few megabytes.
const keptVerdicts = 1 << 15

type fingerprint [sha256.Size]byte

// fingerprintOf quotes its fields, so that no two lists of them run together into the same text.
func fingerprintOf(fields ...string) fingerprint {
	return sha256.Sum256(fmt.Appendf(nil, "%q", fields))
}

// key is a public key, or an identity that stands in the place of one.
type key struct {
	Signer
	fingerprint fingerprint
	// verifiers has one for each way in which some release of cosign signs with such a key. An identity has none.
	verifiers []sigstore.Verifier
}

func newKey(public crypto.PublicKey) (key, error) {
	der, derErr := cryptoutils.MarshalPublicKeyToDER(public)
	current, currentErr := sigstore.LoadDefaultVerifier(public, options.WithED25519ph())
	older, olderErr := sigstore.LoadVerifier(public, crypto.SHA256)
	if errors.Join(derErr, currentErr, olderErr) != nil {
		return key{}, errors.New("its key is of a kind that cosign does not use; use ECDSA with P-256, P-384 or P-521, Ed25519, or RSA with 2048, 3072 or 4096 bits")
	}
	sum := sha256.Sum256(der)
	return key{Signer{Fingerprint: fmt.Sprintf("sha256:%x", sum)}, sum, []sigstore.Verifier{current, older}}, nil
}

func newIdentity(identity Signer) key {
	return key{Signer: identity, fingerprint: fingerprintOf("identity", identity.Issuer, identity.Subject)}
}

// verdict is what cryptography says of a signature. It does not say what the signature is about.
type verdict struct {
	// makers has the fingerprints of the keys and the identities that made it.
	makers []fingerprint
	// certified is whom the trusted root vouches for as its maker, listed or not. If the root refuses it, uncertified says why.
	certified   Signer
	uncertified error
}

func (k *Keys) verdictOn(s Signature) *verdict {
	sum := s.sum()
	if known, isKnown := k.verdicts.Get(sum); isKnown {
		return known.(*verdict)
	}
	v := &verdict{}
	if k.hasIdentities() && s.Material != nil {
		v.certified, v.uncertified = k.root.certify(s)
	}
	verifies := func(verifier sigstore.Verifier) bool {
		return verifier.VerifySignature(bytes.NewReader(s.Value), bytes.NewReader(s.message())) == nil
	}
	for _, each := range k.all {
		if each.Covers(v.certified) || slices.ContainsFunc(each.verifiers, verifies) {
			v.makers = append(v.makers, each.fingerprint)
		}
	}
	k.verdicts.Add(sum, v)
	return v
}

// made reports whether one of the keys made a signature, under a name that is accepted.
func (k *Keys) made(maker key, s Signature) bool {
	return slices.Contains(k.verdictOn(s).makers, maker.fingerprint) && k.acceptsName(s)
}
