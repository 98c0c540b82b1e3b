package image

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/limit"
	"catalogsync/internal/lists"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/signature"
)

// These are cosign's names for the parts of its two forms.
const (
	claimType           = "application/vnd.dev.cosign.simplesigning.v1+json"
	bundleTypePrefix    = "application/vnd.dev.sigstore.bundle"
	predicateAnnotation = "dev.sigstore.bundle.predicateType"
	// The fallback tag, and some registries, list a bundle under the type of its empty config.
	emptyConfigType = "application/vnd.oci.empty.v1+json"
)

// signatureSearch reads all the places in which cosign puts the signatures of one image.
type signatureSearch struct {
	Repository
	subject v1.Hash
	found   signature.Found
}

// findSignatures returns what it could read even if it fails, since one good signature is enough.
func (r Repository) findSignatures(ctx context.Context, subject v1.Hash) (signature.Found, error) {
	s := &signatureSearch{Repository: r, subject: subject}
	tagErr := s.readSigTag(ctx)
	bundlesErr := s.readBundles(ctx)
	return s.found, cmp.Or(tagErr, bundlesErr)
}

func (s *signatureSearch) tag() string { return s.subject.Algorithm + "-" + s.subject.Hex }

func (s *signatureSearch) readSigTag(ctx context.Context) error {
	manifest, err := s.Client.TaggedManifest(ctx, s.Name, s.tag()+".sig")
	if err != nil {
		return s.failure(err)
	}
	// Every key signs the same claim, unless it adds annotations.
	claims := map[v1.Hash][]byte{}
	var failure error
	for _, layer := range s.newest(slices.DeleteFunc(manifest.Layers, func(layer v1.Descriptor) bool { return layer.MediaType != claimType })) {
		claim, isRead := claims[layer.Digest]
		if !isRead {
			claim, err = s.readBlob(ctx, layer)
			claims[layer.Digest], failure = claim, cmp.Or(failure, err)
		}
		s.add(signature.FromLayer(claim, layer.Annotations))
	}
	return failure
}

// readBundles reads the fallback tag even where the API answers, since a copy or an upgrade of the registry leaves bundles there.
func (s *signatureSearch) readBundles(ctx context.Context) error {
	listed, apiErr := s.Client.Referrers(ctx, s.Name, s.subject)
	fallback, tagErr := s.Client.TaggedManifest(ctx, s.Name, s.tag())
	failure := cmp.Or(s.failure(apiErr), s.failure(tagErr))
	referrers := lists.Distinct(append(fallback.Manifests, listed...), func(referrer v1.Descriptor) v1.Hash { return referrer.Digest })
	candidates := slices.DeleteFunc(referrers, func(referrer v1.Descriptor) bool {
		mayBeBundle := referrer.ArtifactType == "" || referrer.ArtifactType == emptyConfigType || strings.HasPrefix(referrer.ArtifactType, bundleTypePrefix)
		return !mayBeBundle || isAttestation(referrer.Annotations)
	})
	for _, referrer := range s.newest(candidates) {
		failure = cmp.Or(failure, s.readBundle(ctx, referrer.Digest))
	}
	return failure
}

func (s *signatureSearch) readBundle(ctx context.Context, referrer v1.Hash) error {
	manifest, err := s.Client.Manifest(ctx, s.Name, referrer.String())
	if err != nil {
		return s.failure(err)
	}
	if len(manifest.Layers) != 1 || !strings.HasPrefix(string(manifest.Layers[0].MediaType), bundleTypePrefix) || isAttestation(manifest.Annotations) {
		return nil
	}
	bundle, err := s.readBlob(ctx, manifest.Layers[0])
	s.add(signature.FromBundle(bundle))
	return err
}

// add checks the size again, since annotations are not part of any blob.
func (s *signatureSearch) add(signatures []signature.Signature) {
	for _, each := range signatures {
		if each.Size() > int(signature.MaxSize) {
			s.found.PastLimits = true
		} else {
			s.found.Signatures = append(s.found.Signatures, each)
		}
	}
}

// isAttestation only saves a download. Nobody has signed the annotations, so they never make a signature of anything.
func isAttestation(annotations map[string]string) bool {
	return cmp.Or(annotations[predicateAnnotation], signature.PredicateType) != signature.PredicateType
}

// newest returns as many as may be read. cosign adds each signature at the end.
func (s *signatureSearch) newest(descriptors []v1.Descriptor) []v1.Descriptor {
	excess := max(0, len(descriptors)-signature.MaxCount)
	s.found.PastLimits = s.found.PastLimits || excess > 0
	return descriptors[excess:]
}

// readBlob returns nothing for a blob that is too large.
func (s *signatureSearch) readBlob(ctx context.Context, layer v1.Descriptor) ([]byte, error) {
	if layer.Size > int64(signature.MaxSize) {
		s.found.PastLimits = true
		return nil, nil
	}
	blob, err := s.Client.OpenBlob(ctx, s.Name, layer.Digest)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	data, err := io.ReadAll(limit.Reader(blob, "signatureSize", signature.MaxSize))
	if err != nil {
		return nil, s.failure(err)
	}
	return data, nil
}

// failure returns nil for the errors that are answers: that nothing is there, and a limit.
func (s *signatureSearch) failure(err error) error {
	switch {
	case limit.IsExceeded(err):
		s.found.PastLimits = true
	case !errors.Is(err, ociclient.ErrMissing):
		return err
	}
	return nil
}
