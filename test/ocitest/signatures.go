package ocitest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"catalogsync/test/harness"
)

// Form is one of the two ways in which cosign stores a signature.
type Form string

// The forms.
const (
	SigTag         Form = "sig-tag"
	SigstoreBundle Form = "bundle"
)

// Forms has both.
var Forms = []Form{SigTag, SigstoreBundle}

const (
	claimType  = "application/vnd.dev.cosign.simplesigning.v1+json"
	bundleType = "application/vnd.dev.sigstore.bundle.v0.3+json"
)

// Key signs as cosign does, for the tests that need too many signatures to run cosign for each.
type Key struct {
	// File holds the public key, and PEM is its content.
	File, PEM string
	// Fingerprint is the digest of the public key in DER form.
	Fingerprint string
	private     *ecdsa.PrivateKey
	t           testing.TB
}

// NewKey makes a key, and writes its public half to a file.
func NewKey(t testing.TB) *Key {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Check(t, err)
	der, err := x509.MarshalPKIXPublicKey(private.Public())
	harness.Check(t, err)
	text := string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
	return &Key{harness.WriteFile(t, filepath.Join(t.TempDir(), "cosign.pub"), text), text, fmt.Sprintf("sha256:%x", sha256.Sum256(der)), private, t}
}

// Verify returns a source's setting that trusts the key files.
func Verify(files ...string) string {
	return "verify: {publicKeys: [" + strings.Join(files, ", ") + "]}"
}

// Signature is a layer that holds a signature, and lies with no image yet.
type Signature struct {
	Form        Form
	Data        []byte
	Annotations map[string]string
}

// Sign signs an image that is named by its digest.
func (k *Key) Sign(form Form, image string) Signature {
	repository, digest, _ := strings.Cut(image, "@")
	if form == SigstoreBundle {
		return k.Attest("https://sigstore.dev/cosign/sign/v1", image)
	}
	claim := fmt.Sprintf(`{"critical":{"identity":{"docker-reference":%q},"image":{"docker-manifest-digest":%q},"type":"cosign container image signature"},"optional":null}`, repository, digest)
	return k.SignClaim(claim)
}

// SignClaim signs any text, in the form of a .sig tag.
func (k *Key) SignClaim(claim string) Signature {
	return Signature{SigTag, []byte(claim), map[string]string{"dev.cosignproject.cosign/signature": k.sign(claim)}}
}

// Attest makes a bundle with a statement about an image. No annotation gives its type away.
func (k *Key) Attest(predicateType, image string) Signature {
	const payloadType = "application/vnd.in-toto+json"
	_, hex, _ := strings.Cut(image, "@sha256:")
	statement := fmt.Sprintf(`{"_type":"https://in-toto.io/Statement/v1","subject":[{"digest":{"sha256":%q}}],"predicateType":%q}`, hex, predicateType)
	value := k.sign(fmt.Sprintf("DSSEv1 %d %s %d %s", len(payloadType), payloadType, len(statement), statement))
	return Signature{Form: SigstoreBundle, Data: fmt.Appendf(nil, `{"mediaType":%q,"dsseEnvelope":{"payload":%q,"payloadType":%q,"signatures":[{"sig":%q}]}}`,
		bundleType, base64.StdEncoding.EncodeToString([]byte(statement)), payloadType, value)}
}

func (k *Key) sign(message string) string {
	sum := sha256.Sum256([]byte(message))
	value, err := ecdsa.SignASN1(rand.Reader, k.private, sum[:])
	harness.Check(k.t, err)
	return base64.StdEncoding.EncodeToString(value)
}

// Sign signs an image that is named by its digest, and pushes the signature.
func (r *Registry) Sign(key *Key, form Form, image string) {
	r.t.Helper()
	r.Attach(image, key.Sign(form, image))
}

func sigTagOf(image string) string { return strings.Replace(image, "@sha256:", ":sha256-", 1) + ".sig" }

// Attach adds a signature to those that lie with an image, whichever image it names.
func (r *Registry) Attach(image string, signature Signature) {
	r.t.Helper()
	base, layerType := mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.MediaType(bundleType)
	if signature.Form == SigTag {
		if r.Has(sigTagOf(image)) {
			var err error
			base, err = remote.Image(r.reference(sigTagOf(image)), remote.WithContext(r.t.Context()))
			harness.Check(r.t, err)
		}
		layerType = claimType
	}
	holder, err := mutate.Append(base, mutate.Addendum{Layer: static.NewLayer(signature.Data, layerType), Annotations: signature.Annotations})
	harness.Check(r.t, err)
	if signature.Form == SigTag {
		r.Push(sigTagOf(image), holder)
		return
	}
	subject, err := remote.Head(r.reference(image), remote.WithContext(r.t.Context()))
	harness.Check(r.t, err)
	holder = mutate.Subject(mutate.ConfigMediaType(holder, "application/vnd.oci.empty.v1+json"), *subject).(v1.Image)
	digest, err := holder.Digest()
	harness.Check(r.t, err)
	repository, _, _ := strings.Cut(image, "@")
	r.Push(repository+"@"+digest.String(), holder)
}

// SignatureOf reads back the first signature of that form that lies with an image.
func (r *Registry) SignatureOf(form Form, image string) Signature {
	r.t.Helper()
	place := r.reference(sigTagOf(image))
	if form == SigstoreBundle {
		subject := r.reference(image)
		referrers, err := remote.Referrers(subject.Context().Digest(subject.Identifier()), remote.WithContext(r.t.Context()))
		harness.Check(r.t, err)
		list, err := referrers.IndexManifest()
		harness.Check(r.t, err)
		place = subject.Context().Digest(list.Manifests[0].Digest.String())
	}
	holder, err := remote.Image(place, remote.WithContext(r.t.Context()))
	harness.Check(r.t, err)
	manifest, err := holder.Manifest()
	harness.Check(r.t, err)
	layer, err := holder.LayerByDigest(manifest.Layers[0].Digest)
	harness.Check(r.t, err)
	blob, err := layer.Compressed()
	harness.Check(r.t, err)
	defer blob.Close()
	data, err := io.ReadAll(blob)
	harness.Check(r.t, err)
	return Signature{form, data, manifest.Layers[0].Annotations}
}
