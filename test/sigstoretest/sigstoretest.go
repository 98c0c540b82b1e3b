// Package sigstoretest is a private Sigstore instance, for keyless signatures.
//
// The log and the timestamp authority are those of sigstore-go's virtual instance. The certificate authority is our own, since
// that one puts neither a workflow's URL nor a certificate log's promise in its certificates.
package sigstoretest

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/big"
	"net/url"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-openapi/runtime"
	ct "github.com/google/certificate-transparency-go"
	"github.com/google/certificate-transparency-go/tls"
	"github.com/google/certificate-transparency-go/x509util"
	"github.com/sigstore/rekor/pkg/generated/models"
	"github.com/sigstore/rekor/pkg/types"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/testing/ca"
	"github.com/sigstore/sigstore-go/pkg/tlog"

	h "catalogsync/test/harness"
)

// Issuer is the one that signers have, unless a test gives them another.
const Issuer = "https://token.actions.example.com"

// Instance has a certificate authority with its log, a log of signatures, and a timestamp authority.
type Instance struct {
	// RootFile holds the instance's trusted root.
	RootFile string

	t            testing.TB
	virtual      *ca.VirtualSigstore
	authority    *x509.Certificate
	authorityKey *ecdsa.PrivateKey
	logKey       *ecdsa.PrivateKey
}

// The keys and the encodings of this package fail only if it has a fault.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func idOf(public crypto.PublicKey) [sha256.Size]byte {
	return sha256.Sum256(must(x509.MarshalPKIXPublicKey(public)))
}

func sign(key *ecdsa.PrivateKey, message []byte) []byte {
	sum := sha256.Sum256(message)
	return must(ecdsa.SignASN1(rand.Reader, key, sum[:]))
}

// New makes an instance, and writes its trusted root to a file.
func New(t testing.TB) *Instance {
	t.Helper()
	authority, authorityKey, err := ca.GenerateRootCa()
	h.Check(t, err)
	i := &Instance{t: t, virtual: must(ca.NewVirtualSigstore()), authority: authority, authorityKey: authorityKey, logKey: newKey()}
	i.RootFile = h.WriteFile(t, filepath.Join(t.TempDir(), "trusted_root.json"), Root(i))
	return i
}

// Root returns a trusted root with the authorities of all those instances.
func Root(instances ...*Instance) string {
	var authorities []root.CertificateAuthority
	var stampers []root.TimestampingAuthority
	signatureLogs, certificateLogs := map[string]*root.TransparencyLog{}, map[string]*root.TransparencyLog{}
	for _, i := range instances {
		since := i.authority.NotBefore
		add := func(logs map[string]*root.TransparencyLog, public crypto.PublicKey) {
			id := idOf(public)
			logs[hex.EncodeToString(id[:])] = &root.TransparencyLog{
				BaseURL: "https://rekor.localhost", ID: id[:], ValidityPeriodStart: since, HashFunc: crypto.SHA256, PublicKey: public,
			}
		}
		authorities = append(authorities, &root.FulcioCertificateAuthority{Root: i.authority, ValidityPeriodStart: since})
		stampers = append(stampers, i.virtual.TimestampingAuthorities()...)
		add(certificateLogs, i.logKey.Public())
		for _, log := range i.virtual.RekorLogs() {
			add(signatureLogs, log.PublicKey)
		}
	}
	return string(must(must(root.NewTrustedRoot(root.TrustedRootMediaType01, authorities, certificateLogs, stampers, signatureLogs)).MarshalJSON()))
}

// Verify returns a source's setting that trusts the subjects, and has any further keys.
func (i *Instance) Verify(subjects []string, keys ...string) string {
	var text bytes.Buffer
	fmt.Fprintf(&text, "verify: {trustedRoot: %s, identities: [", i.RootFile)
	for _, subject := range subjects {
		fmt.Fprintf(&text, "{issuer: %q, subject: %q}, ", Issuer, subject)
	}
	text.WriteString("]")
	for _, key := range keys {
		text.WriteString(", " + key)
	}
	return text.String() + "}"
}

// certify issues a certificate for ten minutes, as Fulcio does.
func (i *Instance) certify(signer Signer, public crypto.PublicKey, from time.Time) []byte {
	issuerOID, promisesOID := asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 1, 1}, asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 11129, 2, 4, 2}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: from, NotAfter: from.Add(10 * time.Minute),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning},
		ExtraExtensions: []pkix.Extension{{Id: issuerOID, Value: []byte(signer.Issuer)}},
	}
	if workflow, err := url.Parse(signer.Subject); err == nil && workflow.IsAbs() {
		template.URIs = []*url.URL{workflow}
	} else {
		template.EmailAddresses = []string{signer.Subject}
	}
	unlogged := must(x509.CreateCertificate(rand.Reader, template, i.authority, public, i.authorityKey))
	if signer.Flaw == CertificateNotLogged {
		return unlogged
	}
	promise := ct.SignedCertificateTimestamp{LogID: ct.LogID{KeyID: idOf(i.logKey.Public())}, Timestamp: uint64(from.UnixMilli())}
	entry := &ct.TimestampedEntry{EntryType: ct.PrecertLogEntryType, PrecertEntry: &ct.PreCert{
		IssuerKeyHash: idOf(i.authority.PublicKey), TBSCertificate: must(x509.ParseCertificate(unlogged)).RawTBSCertificate,
	}}
	promise.Signature = ct.DigitallySigned{
		Algorithm: tls.SignatureAndHashAlgorithm{Hash: tls.SHA256, Signature: tls.ECDSA},
		Signature: sign(i.logKey, must(ct.SerializeSCTSignatureInput(promise, ct.LogEntry{Leaf: ct.MerkleTreeLeaf{TimestampedEntry: entry}}))),
	}
	promises := must(tls.Marshal(*must(x509util.MarshalSCTsIntoSCTList([]*ct.SignedCertificateTimestamp{&promise}))))
	template.ExtraExtensions = append(template.ExtraExtensions, pkix.Extension{Id: promisesOID, Value: must(asn1.Marshal(promises))})
	return must(x509.CreateCertificate(rand.Reader, template, i.authority, public, i.authorityKey))
}

// log checks and enters a signature, as Rekor does.
func (i *Instance) log(proposed []byte, at time.Time) models.LogEntryAnon {
	entry := must(types.CreateVersionedEntry(must(models.UnmarshalProposedEntry(bytes.NewReader(proposed), runtime.JSONConsumer()))))
	body := must(types.CanonicalizeEntry(i.t.Context(), entry))
	promised := tlog.RekorPayload{Body: base64.StdEncoding.EncodeToString(body), IntegratedTime: at.Unix(), LogID: must(i.virtual.RekorLogID())}
	proof := must(i.virtual.GetInclusionProof(body))
	proof.Hashes = append([]string{}, proof.Hashes...)
	return models.LogEntryAnon{
		Body: promised.Body, IntegratedTime: &promised.IntegratedTime, LogID: &promised.LogID, LogIndex: &promised.LogIndex,
		Verification: &models.LogEntryAnonVerification{InclusionProof: proof, SignedEntryTimestamp: must(i.virtual.RekorSignPayload(promised))},
	}
}
