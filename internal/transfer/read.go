package transfer

import (
	"context"
	"fmt"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
)

// These bound one image, with its platforms and all that is attached to them.
const (
	maxDepth                     = 8
	maxManifests                 = 1000
	maxManifestBytes limit.Bytes = 16 << 20
	// requestsPerImage is how many requests one image keeps in flight.
	requestsPerImage = 4
)

// cosignSuffixes follow referrersTag in the tags of cosign's signatures and attestations.
var cosignSuffixes = [...]string{".sig", ".att"}

// node is a manifest, and those that belong to it.
type node struct {
	parsed
	children, referrers []*node
	// cosign has the manifest for each of cosignSuffixes, or nil.
	cosign [len(cosignSuffixes)]*parsed
}

// reader reads the manifests of one image, each once.
type reader struct {
	from Source

	mu    sync.Mutex
	nodes map[string]*node
	count int
	bytes limit.Bytes
}

// readTree goes level by level, which bounds the requests in flight however the manifests nest.
func readTree(ctx context.Context, from Source, digest string) (*node, error) {
	r := &reader{from: from, nodes: map[string]*node{}}
	manifest, err := r.manifest(ctx, digest)
	if err != nil {
		return nil, err
	}
	root := &node{parsed: manifest}
	r.nodes[digest] = root
	for depth, level := 0, []*node{root}; len(level) > 0; depth++ {
		if depth > maxDepth {
			return nil, invalidf("its manifests are nested more than %d deep", maxDepth)
		}
		if level, err = r.readLevel(ctx, level); err != nil {
			return nil, err
		}
	}
	return root, nil
}

// readLevel reads what belongs to some nodes, and returns the nodes that are new.
func (r *reader) readLevel(ctx context.Context, level []*node) ([]*node, error) {
	var next []*node
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requestsPerImage)
	for _, n := range level {
		n.children = make([]*node, len(n.content.Manifests))
		for i, entry := range n.content.Manifests {
			group.Go(func() (err error) {
				n.children[i], err = r.node(ctx, entry.Digest.String(), "", &next)
				return err
			})
		}
		group.Go(func() error { return r.readReferrers(ctx, n, &next) })
		for i, suffix := range cosignSuffixes {
			group.Go(func() (err error) {
				n.cosign[i], err = r.tagged(ctx, referrersTag(n.digest)+suffix)
				return err
			})
		}
	}
	err := group.Wait()
	return next, err
}

func (r *reader) listReferrers(ctx context.Context, digest string) ([]v1.Descriptor, error) {
	listed, _, err := r.from.Referrers(ctx, digest)
	if err != nil {
		return nil, fmt.Errorf("list the referrers of %s: %w", digest, err)
	} else if len(listed) > 0 {
		return listed, nil
	}
	// A registry that has gained the API may list nothing of what was attached before.
	list, err := r.tagged(ctx, referrersTag(digest))
	// oc-mirror gives this tag to the image itself.
	if err != nil || list == nil || list.digest == digest {
		return nil, err
	}
	return list.content.Manifests, nil
}

func (r *reader) readReferrers(ctx context.Context, n *node, next *[]*node) error {
	listed, err := r.listReferrers(ctx, n.digest)
	if err != nil {
		return err
	}
	if len(listed) > maxEntries {
		return invalidf("%s has more than %d referrers", n.digest, maxEntries)
	}
	for _, entry := range listed {
		referrer, err := r.node(ctx, entry.Digest.String(), n.digest, next)
		// A list may name a referrer that has been deleted.
		if err != nil && !isMissing(err) {
			return err
		}
		if referrer != nil {
			n.referrers = append(n.referrers, referrer)
		}
	}
	return nil
}

// node adds a manifest to next if it is new. If a subject is given, it returns nil for a manifest that is about something else.
func (r *reader) node(ctx context.Context, digest, subject string, next *[]*node) (*node, error) {
	r.mu.Lock()
	n := r.nodes[digest]
	r.mu.Unlock()
	if n == nil {
		manifest, err := r.manifest(ctx, digest)
		if err != nil {
			return nil, err
		}
		n = &node{parsed: manifest}
	}
	if about := n.content.Subject; subject != "" && (about == nil || about.Digest.String() != subject) {
		return nil, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.nodes[digest] == nil {
		r.nodes[digest] = n
		*next = append(*next, n)
	}
	return r.nodes[digest], nil
}

func (r *reader) manifest(ctx context.Context, digest string) (parsed, error) {
	if hash, err := v1.NewHash(digest); err != nil || hash.Algorithm != "sha256" {
		return parsed{}, invalidf("%q is not a SHA-256 digest", digest)
	}
	raw, err := r.fetch(ctx, digest)
	if err != nil {
		return parsed{}, fmt.Errorf("manifest %s: %w", digest, err)
	}
	manifest, err := parse(raw)
	// The digest of schema 1 leaves out a part of the manifest, so it never matches.
	if manifest.digest != digest && manifest.content.SchemaVersion != 1 {
		return parsed{}, fmt.Errorf("manifest %s: %w", digest, ociclient.ErrCorrupt)
	}
	return manifest, err
}

// tagged returns nil if there is no such tag.
func (r *reader) tagged(ctx context.Context, tag string) (*parsed, error) {
	raw, err := r.fetch(ctx, tag)
	if isMissing(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("tag %s: %w", tag, err)
	}
	manifest, err := parse(raw)
	return &manifest, err
}

func (r *reader) fetch(ctx context.Context, reference string) (Manifest, error) {
	if err := ctx.Err(); err != nil {
		return Manifest{}, err
	}
	raw, err := r.from.Manifest(ctx, reference)
	if err != nil {
		return Manifest{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count++
	r.bytes += limit.Bytes(len(raw.Data))
	if r.count > maxManifests || r.bytes > maxManifestBytes {
		return Manifest{}, invalidf("it has more than %d manifests, or more than %s of them", maxManifests, maxManifestBytes)
	}
	return raw, nil
}
