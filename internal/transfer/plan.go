package transfer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// plan is what a destination must be given to have an image.
type plan struct {
	copier *Copier
	to     Destination
	record Copy
	blobs  []v1.Descriptor
	// writes are in an order that every registry accepts: a manifest after those that it lists, and before those attached to it.
	writes []write
	// seen has the digests of the nodes and the blobs that have been added.
	seen map[string]bool
	// isRootAbsent spares a request, where the destination has just been asked for the image.
	isRootAbsent bool
}

type write struct {
	reference string
	manifest  Manifest
}

func (c *Copier) plan(ctx context.Context, job Job, root *node, isRootAbsent bool) (*plan, error) {
	p := &plan{copier: c, to: job.To, record: Copy{Digest: root.digest, Tag: job.Tag}, seen: map[string]bool{}, isRootAbsent: isRootAbsent}
	if err := p.addNode(ctx, root, ""); err != nil || job.Tag == "" {
		return p, atDestination(err)
	}
	return p, atDestination(p.addTag(ctx, job.Tag, root.parsed))
}

func (p *plan) addNode(ctx context.Context, n *node, of string) error {
	if p.seen["manifest "+n.digest] {
		return nil
	}
	p.seen["manifest "+n.digest] = true
	var current string
	if of != "" || !p.isRootAbsent {
		var err error
		if current, err = p.digestAt(ctx, n.digest); err != nil {
			return err
		}
	}
	isNew := current == ""
	p.addPart(n.parsed, Part{Of: of, Created: isNew})
	for _, child := range n.children {
		if err := p.addNode(ctx, child, n.digest); err != nil {
			return err
		}
	}
	if isNew && (len(n.referrers) > 0 || n.cosign != [len(cosignSuffixes)]*parsed{}) {
		p.writes = append(p.writes, write{n.digest, n.Manifest})
	}
	if err := p.addAttached(ctx, n); err != nil {
		return err
	}
	if isNew {
		p.writes = append(p.writes, write{OwnTag(n.digest), n.Manifest})
		return nil
	}
	return p.addTag(ctx, OwnTag(n.digest), n.parsed)
}

func (p *plan) addAttached(ctx context.Context, n *node) error {
	for i, signatures := range n.cosign {
		if signatures == nil || signatures.MediaType.IsIndex() {
			continue
		}
		if err := p.addCosign(ctx, referrersTag(n.digest)+cosignSuffixes[i], *signatures, n.digest); err != nil {
			return err
		}
	}
	for _, referrer := range n.referrers {
		if err := p.addNode(ctx, referrer, n.digest); err != nil {
			return err
		}
	}
	return p.addReferrersTag(ctx, n)
}

// addCosign keeps the signatures that were made at the destination, which lie under the same tag.
func (p *plan) addCosign(ctx context.Context, tag string, ours parsed, subject string) error {
	theirs, err := p.manifestAt(ctx, tag)
	if err != nil {
		return err
	}
	result := ours
	if theirs != nil && len(layersNotIn(ours, *theirs)) > 0 {
		result = *theirs
		if added := layersNotIn(*theirs, ours); len(added) > 0 {
			merged := theirs.content.Manifest
			merged.Layers = slices.Concat(merged.Layers, added)
			if result, err = encode(merged); err != nil {
				return err
			}
		}
	}
	p.addBlobs(ours)
	p.addShared(tag, subject, result, theirs)
	return nil
}

// layersNotIn returns the layers of other that base lacks. Signatures of one claim differ only in their annotations.
func layersNotIn(base, other parsed) []v1.Descriptor {
	return slices.DeleteFunc(slices.Clone(other.content.Layers), func(layer v1.Descriptor) bool {
		return slices.ContainsFunc(base.content.Layers, func(has v1.Descriptor) bool {
			return has.Digest == layer.Digest && maps.Equal(has.Annotations, layer.Annotations)
		})
	})
}

// addReferrersTag lists a node's referrers, beside any that are listed already, unless the destination does that by itself.
func (p *plan) addReferrersTag(ctx context.Context, n *node) error {
	if len(n.referrers) == 0 {
		return nil
	}
	if _, hasAPI, err := p.to.Referrers(ctx, n.digest); hasAPI || err != nil {
		return err
	}
	tag := referrersTag(n.digest)
	theirs, err := p.manifestAt(ctx, tag)
	if err != nil {
		return err
	}
	list := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	if theirs != nil && theirs.digest != n.digest {
		list.Manifests = theirs.content.Manifests
	}
	before := len(list.Manifests)
	for _, referrer := range n.referrers {
		if !slices.ContainsFunc(list.Manifests, func(entry v1.Descriptor) bool { return entry.Digest.String() == referrer.digest }) {
			list.Manifests = append(list.Manifests, referrer.asReferrer())
		}
	}
	if len(list.Manifests) == before {
		p.addShared(tag, n.digest, *theirs, theirs)
		return nil
	}
	result, err := encode(list)
	p.addShared(tag, n.digest, result, theirs)
	return err
}

// addShared adds a manifest under a tag that others write to as well. It counts as created only if nothing of theirs is in it.
func (p *plan) addShared(tag, subject string, result parsed, theirs *parsed) {
	isOurs := theirs == nil || p.copier.hasCreated(p.to, theirs.digest)
	p.record.Parts = append(p.record.Parts, Part{Digest: result.digest, Of: subject, Tag: tag, Created: isOurs})
	if theirs == nil || theirs.digest != result.digest {
		p.writes = append(p.writes, write{tag, result.Manifest})
	}
}

func (p *plan) addPart(manifest parsed, part Part) {
	part.Digest = manifest.digest
	part.Created = part.Created || p.copier.hasCreated(p.to, manifest.digest)
	p.record.Parts = append(p.record.Parts, part)
	p.addBlobs(manifest)
}

func (p *plan) addBlobs(manifest parsed) {
	for _, blob := range manifest.blobs() {
		if digest := blob.Digest.String(); !p.seen[digest] {
			p.seen[digest] = true
			p.blobs = append(p.blobs, blob)
			p.record.Blobs = append(p.record.Blobs, digest)
			p.record.Size += blob.Size
		}
	}
}

// addTag writes nothing if the tag points there already, which an immutable tag would refuse.
func (p *plan) addTag(ctx context.Context, tag string, manifest parsed) error {
	current, err := p.digestAt(ctx, tag)
	if err == nil && current != manifest.digest {
		p.writes = append(p.writes, write{tag, manifest.Manifest})
	}
	return err
}

// digestAt returns "" if the destination has no such manifest.
func (p *plan) digestAt(ctx context.Context, reference string) (string, error) {
	digest, err := p.to.Digest(ctx, reference)
	if isAbsent(err) {
		return "", nil
	}
	return digest, err
}

// manifestAt returns nil if the destination has no such tag.
func (p *plan) manifestAt(ctx context.Context, tag string) (*parsed, error) {
	raw, err := p.to.Manifest(ctx, tag)
	if isAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	manifest, err := parse(raw)
	return &manifest, err
}

// dropsList takes a list of referrers out of the plan if the destination has the API after all. Some deny that while a repository is empty.
func (p *plan) dropsList(ctx context.Context, tag string) bool {
	i := slices.IndexFunc(p.record.Parts, func(part Part) bool { return part.Tag == tag && tag == referrersTag(part.Of) })
	if i < 0 {
		return false
	}
	_, hasAPI, _ := p.to.Referrers(ctx, p.record.Parts[i].Of) // A list that is not needed does no harm.
	if hasAPI {
		p.record.Parts = slices.Concat(p.record.Parts[:i], p.record.Parts[i+1:])
	}
	return hasAPI
}

// writeManifests comes after the blobs.
func (p *plan) writeManifests(ctx context.Context, creating func(Copy) error) error {
	if creating != nil && len(p.writes) > 0 {
		if err := creating(p.record); err != nil {
			return atDestination(err)
		}
	}
	p.copier.Remember(p.to, p.record)
	for _, w := range p.writes {
		if p.dropsList(ctx, w.reference) {
			continue
		}
		if err := p.to.PutManifest(ctx, w.reference, w.manifest); err != nil {
			return atDestination(fmt.Errorf("write %s: %w", w.reference, err))
		}
	}
	return nil
}
