package signature

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protodsse "github.com/sigstore/protobuf-specs/gen/pb-go/dsse"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"google.golang.org/protobuf/proto"
)

// These are cosign's names for the annotations of a layer of a .sig tag.
// The one with the certificate's chain is not read. cosign too takes the chain from the trusted root, if it has one.
const (
	valueAnnotation       = "dev.cosignproject.cosign/signature"
	certificateAnnotation = "dev.sigstore.cosign/certificate"
	logAnnotation         = "dev.sigstore.cosign/bundle"
	timestampAnnotation   = "dev.sigstore.cosign/rfc3161timestamp"
)

// A .sig tag has only the log's promise to include the entry. The first version of the bundle is the one that asks for no more.
const firstBundleType = "application/vnd.dev.sigstore.bundle+json;version=0.1"

// materialOf returns what a Signature keeps of a bundle, which is nothing unless that has a certificate.
func materialOf(mediaType string, material *protobundle.VerificationMaterial) []byte {
	if material.GetCertificate() == nil && material.GetX509CertificateChain() == nil {
		return nil
	}
	data, err := proto.Marshal(&protobundle.Bundle{MediaType: mediaType, VerificationMaterial: material})
	if err != nil {
		return nil
	}
	return data
}

// materialIn puts a layer's annotations in the terms of a bundle. A proof that is garbled is left out, and then missed by the check.
func materialIn(annotations map[string]string) []byte {
	leaf, _ := pem.Decode([]byte(annotations[certificateAnnotation]))
	if leaf == nil {
		return nil
	}
	chain := &protocommon.X509CertificateChain{Certificates: []*protocommon.X509Certificate{{RawBytes: leaf.Bytes}}}
	material := &protobundle.VerificationMaterial{
		Content:     &protobundle.VerificationMaterial_X509CertificateChain{X509CertificateChain: chain},
		TlogEntries: logEntriesIn(annotations[logAnnotation]),
	}
	var stamp struct{ SignedRFC3161Timestamp []byte }
	if json.Unmarshal([]byte(annotations[timestampAnnotation]), &stamp) == nil {
		material.TimestampVerificationData = &protobundle.TimestampVerificationData{
			Rfc3161Timestamps: []*protocommon.RFC3161SignedTimestamp{{SignedTimestamp: stamp.SignedRFC3161Timestamp}},
		}
	}
	return materialOf(firstBundleType, material)
}

func logEntriesIn(annotation string) []*protorekor.TransparencyLogEntry {
	var promise struct {
		SignedEntryTimestamp []byte
		Payload              struct {
			Body                     []byte
			IntegratedTime, LogIndex int64
			LogID                    string
		}
	}
	var body struct{ Kind, APIVersion string }
	if json.Unmarshal([]byte(annotation), &promise) != nil || json.Unmarshal(promise.Payload.Body, &body) != nil {
		return nil
	}
	logID, err := hex.DecodeString(promise.Payload.LogID)
	if err != nil {
		return nil
	}
	return []*protorekor.TransparencyLogEntry{{
		LogId:             &protocommon.LogId{KeyId: logID},
		LogIndex:          promise.Payload.LogIndex,
		IntegratedTime:    promise.Payload.IntegratedTime,
		KindVersion:       &protorekor.KindVersion{Kind: body.Kind, Version: body.APIVersion},
		CanonicalizedBody: promise.Payload.Body,
		InclusionPromise:  &protorekor.InclusionPromise{SignedEntryTimestamp: promise.SignedEntryTimestamp},
	}}
}

// asBundle joins the material with the payload and the value, so that what is verified is the very payload that is read.
func (s Signature) asBundle() (*protobundle.Bundle, error) {
	whole := &protobundle.Bundle{}
	if err := proto.Unmarshal(s.Material, whole); err != nil {
		return nil, err
	}
	if s.InBundle {
		envelope := &protodsse.Envelope{Payload: s.Payload, PayloadType: statementPayloadType, Signatures: []*protodsse.Signature{{Sig: s.Value}}}
		whole.Content = &protobundle.Bundle_DsseEnvelope{DsseEnvelope: envelope}
		return whole, nil
	}
	sum := sha256.Sum256(s.Payload)
	digest := &protocommon.HashOutput{Algorithm: protocommon.HashAlgorithm_SHA2_256, Digest: sum[:]}
	whole.Content = &protobundle.Bundle_MessageSignature{MessageSignature: &protocommon.MessageSignature{MessageDigest: digest, Signature: s.Value}}
	return whole, nil
}
