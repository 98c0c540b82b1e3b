package sigstoretest

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"strings"
	"time"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"catalogsync/test/ocitest"
)

// Signer is who signs, and how.
type Signer struct {
	Issuer, Subject string
	Flaw            Flaw
	// Stamped adds a signed timestamp. The authority tells the true time, so such a signature's certificate has not expired yet.
	Stamped bool
}

// Flaw is something that a signature lacks.
type Flaw int

// The flaws.
const (
	CertificateNotLogged Flaw = iota + 1
	SignatureNotLogged
	SignedAfterExpiry
)

// object is JSON in another project's format.
type object = map[string]any

func encode(value object) []byte { return must(json.Marshal(value)) }

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// Sign signs an image that is named by its digest, as cosign would have done an hour ago.
func (i *Instance) Sign(signer Signer, form ocitest.Form, image string) ocitest.Signature {
	issued := time.Now().Add(-time.Hour)
	if signer.Stamped {
		issued = time.Now().Add(-time.Minute)
	}
	signed := issued.Add(time.Minute)
	if signer.Flaw == SignedAfterExpiry {
		signed = issued.Add(11 * time.Minute)
	}
	signer.Issuer = cmp.Or(signer.Issuer, Issuer)
	key := newKey()
	s := signing{i, signer, signed, i.certify(signer, key.Public(), issued), func(message []byte) []byte { return sign(key, message) }}
	if form == ocitest.SigTag {
		return s.sigTag(image)
	}
	return s.bundle(image)
}

type signing struct {
	*Instance
	Signer
	at          time.Time
	certificate []byte
	sign        func(message []byte) []byte
}

func (s signing) sigTag(image string) ocitest.Signature {
	const format = `{"critical":{"identity":{"docker-reference":%q},"image":{"docker-manifest-digest":%q},"type":"cosign container image signature"}}`
	repository, digest, _ := strings.Cut(image, "@")
	claim := fmt.Appendf(nil, format, repository, digest)
	value := s.sign(claim)
	annotations := map[string]string{
		"dev.cosignproject.cosign/signature": base64.StdEncoding.EncodeToString(value),
		"dev.sigstore.cosign/certificate":    string(certificatePEM(s.certificate)),
		"dev.sigstore.cosign/chain":          string(certificatePEM(s.authority.Raw)),
	}
	if s.Flaw != SignatureNotLogged {
		entry := s.log(encode(object{"kind": "hashedrekord", "apiVersion": "0.0.1", "spec": object{
			"data":      object{"hash": object{"algorithm": "sha256", "value": fmt.Sprintf("%x", sha256.Sum256(claim))}},
			"signature": object{"content": value, "publicKey": object{"content": certificatePEM(s.certificate)}},
		}}), s.at)
		annotations["dev.sigstore.cosign/bundle"] = string(encode(object{
			"SignedEntryTimestamp": []byte(entry.Verification.SignedEntryTimestamp),
			"Payload":              object{"body": entry.Body, "integratedTime": entry.IntegratedTime, "logIndex": entry.LogIndex, "logID": entry.LogID},
		}))
	}
	if s.Stamped {
		annotations["dev.sigstore.cosign/rfc3161timestamp"] = string(encode(object{"SignedRFC3161Timestamp": must(s.virtual.TimestampResponse(value))}))
	}
	return ocitest.Signature{Form: ocitest.SigTag, Data: claim, Annotations: annotations}
}

func (s signing) bundle(image string) ocitest.Signature {
	const payloadType = "application/vnd.in-toto+json"
	_, digest, _ := strings.Cut(image, "@sha256:")
	statement := encode(object{
		"_type": "https://in-toto.io/Statement/v1", "predicateType": "https://sigstore.dev/cosign/sign/v1",
		"subject": []object{{"digest": object{"sha256": digest}}},
	})
	value := s.sign(dsse.PAE(payloadType, statement))
	envelope := object{"payload": statement, "payloadType": payloadType, "signatures": []object{{"sig": value}}}
	material := object{"certificate": object{"rawBytes": s.certificate}}
	if s.Flaw != SignatureNotLogged {
		entry := s.log(encode(object{"kind": "dsse", "apiVersion": "0.0.1", "spec": object{
			"proposedContent": object{"envelope": string(encode(envelope)), "verifiers": [][]byte{certificatePEM(s.certificate)}},
		}}), s.at)
		proof := entry.Verification.InclusionProof
		material["tlogEntries"] = []object{{
			"logId": object{"keyId": must(hex.DecodeString(*entry.LogID))}, "kindVersion": object{"kind": "dsse", "version": "0.0.1"},
			"integratedTime": entry.IntegratedTime, "canonicalizedBody": entry.Body,
			"inclusionPromise": object{"signedEntryTimestamp": []byte(entry.Verification.SignedEntryTimestamp)},
			"inclusionProof": object{
				"treeSize": proof.TreeSize, "rootHash": must(hex.DecodeString(*proof.RootHash)), "checkpoint": object{"envelope": proof.Checkpoint},
			},
		}}
	}
	if s.Stamped {
		material["timestampVerificationData"] = object{"rfc3161Timestamps": []object{{"signedTimestamp": must(s.virtual.TimestampResponse(value))}}}
	}
	whole := object{"mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json", "verificationMaterial": material, "dsseEnvelope": envelope}
	return ocitest.Signature{Form: ocitest.SigstoreBundle, Data: encode(whole)}
}
