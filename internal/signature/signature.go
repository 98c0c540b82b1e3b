package signature

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	"github.com/sigstore/sigstore/pkg/signature/payload"
	"google.golang.org/protobuf/encoding/protojson"
)

// PredicateType marks the in-toto statement that `cosign sign` makes. Any other is an attestation, which may well say that the image is bad.
const PredicateType = "https://sigstore.dev/cosign/sign/v1"

const (
	statementPayloadType = "application/vnd.in-toto+json"
	statementTypePrefix  = "https://in-toto.io/Statement/"
)

// Signature is all that is needed of either form to check it. Stores hold it, so its JSON must stay readable.
type Signature struct {
	// InBundle is set if Payload is an in-toto statement from a bundle. Otherwise it is the simple-signing claim of a .sig tag.
	InBundle bool   `json:"inBundle,omitempty"`
	Payload  []byte `json:"payload"`
	Value    []byte `json:"value"`
	// Material has the certificate of a keyless signature, and the proofs of when it was made: a Sigstore bundle in protobuf, less its content.
	// Earlier releases stored none, and knew no identities. So their evidence predates any keys that need it, and is fetched again.
	Material []byte `json:"material,omitempty"`
	// Certified saves checking the material again at each start, which takes milliseconds. Only Collect sets it, and never a registry.
	Certified *Certified `json:"certified,omitempty"`
}

// Size is the number of bytes that are stored.
func (s Signature) Size() int { return len(s.Payload) + len(s.Value) + len(s.Material) }

func (s Signature) sum() fingerprint {
	sum := sha256.New()
	fmt.Fprintln(sum, s.InBundle, len(s.Payload), len(s.Value))
	sum.Write(s.Payload)
	sum.Write(s.Value)
	sum.Write(s.Material)
	return fingerprint(sum.Sum(nil))
}

// FromLayer returns the signature in a layer of a .sig tag, whose annotations have all but the claim. It returns none if the value is garbled.
func FromLayer(claim []byte, annotations map[string]string) []Signature {
	value, err := base64.StdEncoding.DecodeString(annotations[valueAnnotation])
	if err != nil || len(value) == 0 {
		return nil
	}
	return []Signature{{Payload: claim, Value: value, Material: materialIn(annotations)}}
}

// FromBundle returns the signature in a Sigstore bundle. It returns none if that holds anything else.
func FromBundle(data []byte) []Signature {
	var bundle protobundle.Bundle
	if (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, &bundle) != nil {
		return nil
	}
	// The format allows one signature in an envelope, and no more.
	envelope := bundle.GetDsseEnvelope()
	if envelope.GetPayloadType() != statementPayloadType || len(envelope.GetSignatures()) != 1 || len(envelope.GetSignatures()[0].GetSig()) == 0 {
		return nil
	}
	material := materialOf(bundle.GetMediaType(), bundle.GetVerificationMaterial())
	return []Signature{{InBundle: true, Payload: envelope.GetPayload(), Value: envelope.GetSignatures()[0].GetSig(), Material: material}}
}

// message returns the bytes that were signed.
func (s Signature) message() []byte {
	if s.InBundle {
		return dsse.PAE(statementPayloadType, s.Payload)
	}
	return s.Payload
}

// subjects returns the digests of the images that the payload signs. It returns none for a payload of another kind.
func (s Signature) subjects() []string {
	if !s.InBundle {
		var claim payload.SimpleContainerImage
		if json.Unmarshal(s.Payload, &claim) != nil || claim.Critical.Type != payload.CosignSignatureType {
			return nil
		}
		return []string{claim.Critical.Image.DockerManifestDigest}
	}
	var statement struct {
		Type          string `json:"_type"`
		PredicateType string
		Subject       []struct{ Digest struct{ SHA256 string } }
	}
	if json.Unmarshal(s.Payload, &statement) != nil || !strings.HasPrefix(statement.Type, statementTypePrefix) || statement.PredicateType != PredicateType {
		return nil
	}
	var digests []string
	for _, subject := range statement.Subject {
		digests = append(digests, "sha256:"+subject.Digest.SHA256)
	}
	return digests
}

// signedAs returns the name under which the image was signed. A bundle records none.
func (s Signature) signedAs() string {
	var claim payload.SimpleContainerImage
	if s.InBundle || json.Unmarshal(s.Payload, &claim) != nil {
		return ""
	}
	return claim.Critical.Identity.DockerReference
}

func (s Signature) names(digest string) bool {
	return digest != "" && slices.Contains(s.subjects(), digest)
}
