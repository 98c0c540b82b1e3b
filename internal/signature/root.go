package signature

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	prototrustroot "github.com/sigstore/protobuf-specs/gen/pb-go/trustroot/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"
)

// trustedRoot has the authorities of a Sigstore instance, which vouch for who made a keyless signature, and when.
type trustedRoot struct {
	verifier *verify.Verifier
	// parts has a fingerprint for each authority, and one for each kind of log that the root does without.
	parts []fingerprint
}

func readTrustedRoot(file string) (*trustedRoot, error) {
	const advice = "name the trusted_root.json of your Sigstore instance, which `cosign trusted-root create` writes"
	data, err := ReadFile(file)
	if err != nil {
		return nil, err
	}
	text, err := plainText(data)
	if err != nil {
		return nil, err
	}
	// The parser's errors quote the text, which in a file of another kind may be a secret.
	if !json.Valid(text) || !bytes.Contains(text, []byte("vnd.dev.sigstore.trustedroot")) {
		return nil, errors.New("it is not one whole trusted root in JSON; " + advice)
	}
	written, err := root.NewTrustedRootProtobuf(text)
	if err != nil {
		return nil, err
	}
	switch {
	case len(written.GetCertificateAuthorities()) == 0:
		return nil, errors.New("it has no certificate authority; " + advice)
	case len(written.GetTlogs())+len(written.GetTimestampAuthorities()) == 0:
		return nil, errors.New("it has no transparency log and no timestamp authority, so nothing can prove when a signature was made; " + advice)
	}
	return newTrustedRoot(written)
}

// newTrustedRoot demands an entry in each kind of log that the instance has, as cosign does. A private one may have neither.
func newTrustedRoot(written *prototrustroot.TrustedRoot) (*trustedRoot, error) {
	material, err := root.NewTrustedRootFromProtobuf(written)
	if err != nil {
		return nil, err
	}
	// A certificate lasts for minutes, so a log or a timestamp authority must always have seen the signature within them.
	demands := []verify.VerifierOption{verify.WithObserverTimestamps(1)}
	if len(written.GetTlogs()) > 0 {
		demands = append(demands, verify.WithTransparencyLog(1))
	}
	if len(written.GetCtlogs()) > 0 {
		demands = append(demands, verify.WithSignedCertificateTimestamps(1))
	}
	verifier, err := verify.NewVerifier(material, demands...)
	if err != nil {
		return nil, err
	}
	parts := slices.Concat(
		authorityParts("certificates", written.GetCertificateAuthorities()), authorityParts("timestamps", written.GetTimestampAuthorities()),
		logParts("signature log", written.GetTlogs()), logParts("certificate log", written.GetCtlogs()),
	)
	slices.SortFunc(parts, func(a, b fingerprint) int { return bytes.Compare(a[:], b[:]) })
	return &trustedRoot{verifier, slices.Compact(parts)}, nil
}

func authorityParts(kind string, authorities []*prototrustroot.CertificateAuthority) []fingerprint {
	var parts []fingerprint
	for _, authority := range authorities {
		fields := []string{kind, period(authority.GetValidFor())}
		for _, certificate := range authority.GetCertChain().GetCertificates() {
			fields = append(fields, string(certificate.GetRawBytes()))
		}
		parts = append(parts, fingerprintOf(fields...))
	}
	return parts
}

// logParts has one for the lack of any log, since the first log of a kind refuses signatures that counted before.
func logParts(kind string, logs []*prototrustroot.TransparencyLogInstance) []fingerprint {
	if len(logs) == 0 {
		return []fingerprint{fingerprintOf(kind)}
	}
	var parts []fingerprint
	for _, log := range logs {
		public := log.GetPublicKey()
		parts = append(parts, fingerprintOf(kind, period(public.GetValidFor()), log.GetBaseUrl(), string(log.GetLogId().GetKeyId()), string(public.GetRawBytes())))
	}
	return parts
}

func period(valid *protocommon.TimeRange) string {
	return fmt.Sprint(valid.GetStart().AsTime().UnixMilli(), valid.GetEnd() != nil, valid.GetEnd().AsTime().UnixMilli())
}

// Certified is whom a trusted root has vouched for as the maker of a signature.
type Certified struct {
	Signer
	// Under sums up the root, the signature and the signer. If any of them differs, the signature is checked again.
	Under string `json:"under"`
}

// checkVersion must be raised whenever certify would refuse what it took before, as after a fix in sigstore-go.
const checkVersion = "1"

func (r *trustedRoot) note(s Signature, signer Signer) *Certified {
	return &Certified{signer, fmt.Sprintf("%x", fingerprintOf(checkVersion, fmt.Sprintf("%x %x", r.parts, s.sum()), signer.Issuer, signer.Subject))}
}

// certify returns the identity that made a keyless signature. Whether that is a trusted one, and what it signed, is for the caller to check.
func (r *trustedRoot) certify(s Signature) (certified Signer, err error) {
	if s.Certified != nil && *s.Certified == *r.note(s, s.Certified.Signer) {
		return s.Certified.Signer, nil
	}
	// Anyone who can push chooses these bytes, and the store keeps them. A panic in one of many parsers would end every later start.
	defer func() {
		if recover() != nil {
			certified, err = Signer{}, errors.New("it is malformed")
		}
	}()
	whole, err := s.asBundle()
	if err != nil {
		return Signer{}, err
	}
	entity, err := bundle.NewBundle(whole)
	if err != nil {
		return Signer{}, err
	}
	content := verify.WithArtifact(bytes.NewReader(s.Payload))
	if s.InBundle {
		content = verify.WithoutArtifactUnsafe() // The envelope holds the payload.
	}
	result, err := r.verifier.Verify(entity, verify.NewPolicy(content, verify.WithoutIdentitiesUnsafe()))
	if err != nil {
		return Signer{}, err
	}
	certificate := result.Signature.Certificate
	if certificate == nil {
		return Signer{}, errors.New("it has no certificate")
	}
	return Signer{Issuer: certificate.Issuer, Subject: certificate.SubjectAlternativeName}, nil
}
