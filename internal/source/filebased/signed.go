package filebased

import (
	"context"
	"reflect"

	"catalogsync/internal/finding"
	"catalogsync/internal/signature"
	"catalogsync/internal/source"
	"catalogsync/internal/source/image"
)

// signedImage is what one poll has found out about the signatures of the image that the config names.
type signedImage struct {
	from       image.Repository
	signatures *image.Signatures
	// refusal is nil if the image is trusted.
	refusal *finding.Note
}

// pullIfTrusted reads nothing of an image that is refused, so the memory stays that of the last one that was read.
func (c *catalog) pullIfTrusted(ctx context.Context, poll source.Poll, from image.Repository, digest string) (*signedImage, error) {
	signed := &signedImage{from: from, signatures: &image.Signatures{Poll: poll}}
	evidence, err := signed.signatures.Refresh(ctx, from, digest, c.memory.Evidence)
	if err != nil {
		return nil, err
	}
	if signed.refusal = poll.Keys.Refusal(evidence); signed.refusal != nil {
		return signed, nil
	}
	if err := c.pullImage(ctx, from, digest); err != nil || reflect.DeepEqual(evidence, c.memory.Evidence) {
		return signed, err
	}
	next := *c.memory
	next.Evidence = evidence
	return signed, c.remember(next)
}

// signedView is a view of the last image that was read, which can tell who signed each package.
type signedView struct {
	*view
	*signedImage
	lastRead *memory
}

func (s *signedImage) view(settings source.Settings, lastRead *memory) signedView {
	v := newView(settings, lastRead, s.signatures.Keys.SignersID(lastRead.Evidence))
	if s.refusal != nil {
		v.listing = source.Listing{Refused: s.refusal}
	}
	return signedView{v, s, lastRead}
}

// Evidence prefers the image that was last read. A package's last good content may be only in an earlier one.
func (v signedView) Evidence(ctx context.Context, name, digest string, earlier signature.Evidence) (signature.Evidence, error) {
	keys := v.signatures.Keys
	if found := v.packages[name]; found != nil && found.digest == digest {
		latest, err := v.signatures.Refresh(ctx, v.from, v.lastRead.Image, v.lastRead.Evidence)
		if err != nil {
			return earlier, err
		} else if keys.Admit(latest) || earlier.Digest == "" {
			return latest, nil
		}
	}
	switch {
	case earlier.Digest != "":
		return v.signatures.Refresh(ctx, v.from, earlier.Digest, earlier)
	case v.lastRead.Image == "":
		// No image is remembered, so the package may yet turn out to be in a signed one.
		return earlier, nil
	}
	return keys.Collect("", signature.Found{}, earlier), nil
}
