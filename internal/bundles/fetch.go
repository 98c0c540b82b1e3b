package bundles

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"catalogsync/internal/curate"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/imageref"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/registries"
	"catalogsync/internal/source/image"
	"catalogsync/internal/source/oci"
	"catalogsync/internal/store"
)

const (
	// Each host has this many requests of its own, so that a slow one holds up no other.
	parallelPerHost = 6
	// A host that lets so many requests in a row time out is not asked again in that round.
	maxStalls = 3
	// These bound what one digest can lead to. Container runtimes mount no more layers.
	maxManifests, maxLayers = 32, 128
)

type host struct {
	slots  *semaphore.Weighted
	stalls atomic.Int32
}

func (r *Reader) hostOf(place registries.Place) *host {
	name, _, _ := strings.Cut(place.Image, "/")
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hosts[name] == nil {
		r.hosts[name] = &host{slots: semaphore.NewWeighted(parallelPerHost)}
	}
	return r.hosts[name]
}

// ask calls read with each place of a bundle's image until it succeeds.
func (r *Reader) ask(ctx context.Context, subject curate.Subject, read func(registries.Place) error) error {
	if err := r.round.Check(subject.Source, subject.OwnImage()); err != nil {
		return err
	} else if r.options.Reach == AtHand {
		return ErrNotAtHand
	}
	return r.round.Read(ctx, subject.Source, subject.OwnImage(), func(place registries.Place) error {
		h := r.hostOf(place)
		if err := h.slots.Acquire(ctx, 1); err != nil {
			return err
		}
		defer h.slots.Release(1)
		if h.stalls.Load() >= maxStalls {
			return httpclient.ErrStalled
		}
		err := read(place)
		if errors.Is(err, httpclient.ErrStalled) {
			h.stalls.Add(1)
		} else {
			h.stalls.Store(0)
		}
		return err
	})
}

// ReadTag returns the digest that the tag of a bundle's image points to now.
func (r *Reader) ReadTag(ctx context.Context, subject curate.Subject) (digest string, err error) {
	err = r.ask(ctx, subject, func(place registries.Place) (err error) {
		digest, err = place.Client.Digest(ctx, place.Repository, place.Reference)
		return err
	})
	return digest, err
}

// fetch stores the files of a bundle's image, and returns the name of their tree.
func (r *Reader) fetch(ctx context.Context, subject curate.Subject) (tree string, err error) {
	name, digest := subject.OwnImage(), imageDigest(subject)
	switch {
	case subject.IsPlaceholder():
		return "", fmt.Errorf("the store no longer has the manifests of %s", subject.Name)
	case digest == "":
		return "", fmt.Errorf("the tag of %s has not been read", name)
	}
	end, err := r.library.takeTurn(ctx, digest)
	if err != nil {
		return "", err
	}
	defer end()
	if r.library.Keeps(digest) {
		return r.library.treeOf(subject), nil
	}
	r.mu.Lock()
	err = r.failures[subject.Source+" "+name]
	r.mu.Unlock()
	if err != nil {
		return "", err
	}

	writer := r.library.store.NewWriter()
	err = r.ask(ctx, subject, func(place registries.Place) (err error) {
		tree, err = pull(ctx, image.Repository{Client: place.Client, Name: place.Repository, Limits: r.options.Config.Limits}, digest, writer)
		return err
	})
	if err == nil {
		r.library.add(digest, tree, writer)
		return tree, nil
	}
	writer.Close()
	err = fmt.Errorf("fetch %s from %s: %w", subject.Name, imageref.Repository(name), err)
	if ctx.Err() == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.failures[subject.Source+" "+name] = err
	}
	return "", err
}

// pull starts again if the content is cut off or corrupt.
func pull(ctx context.Context, from image.Repository, digest string, writer *store.Writer) (string, error) {
	for attempt := 1; ; attempt++ {
		p := &puller{from: from, writer: writer}
		err := p.pull(ctx, digest)
		if err == nil && p.tree == "" {
			err = invalid("it has no image for any platform")
		}
		if attempt == httpclient.DownloadAttempts || (!errors.Is(err, ociclient.ErrCorrupt) && !errors.Is(err, httpclient.ErrCutOff)) {
			return p.tree, err
		}
	}
}

// puller reads every image under a digest. A node takes the one for its own platform, so all must have the same files.
type puller struct {
	from      image.Repository
	writer    *store.Writer
	manifests int
	// files are those of the image that is being read, and tree has those of the ones before.
	files map[string]store.TreeFile
	tree  string
}

func (p *puller) pull(ctx context.Context, digest string) error {
	if p.manifests++; p.manifests > maxManifests {
		return invalid("it has more than %d manifests", maxManifests)
	}
	manifest, err := p.from.Client.Manifest(ctx, p.from.Name, digest)
	switch {
	case err != nil:
		return err
	case (len(manifest.Manifests) == 0) == (len(manifest.Layers) == 0):
		return invalid("it is neither an image with layers nor an index of images")
	case len(manifest.Layers) > maxLayers:
		return invalid("it has more than %d layers", maxLayers)
	}
	for _, entry := range manifest.Manifests {
		// That is how a builder marks its attestations, which no node takes.
		if entry.Platform != nil && entry.Platform.OS == "unknown" {
			continue
		}
		if err := p.pull(ctx, entry.Digest.String()); err != nil {
			return err
		}
	}
	if len(manifest.Layers) == 0 {
		return nil
	}

	p.files = map[string]store.TreeFile{}
	if err := oci.PullFiles(ctx, p.from, manifest.Layers, p); err != nil {
		return err
	}
	original, err := p.writer.PutTree(slices.Collect(maps.Values(p.files)))
	if err == nil && p.tree != "" && p.tree != original.Tree {
		return invalid("its platforms have different manifests")
	}
	p.tree = original.Tree
	return err
}

// File implements oci.Files. It takes memory only as the content arrives.
func (p *puller) File(path string, _ int64, content io.Reader) error {
	data, err := io.ReadAll(content)
	if err != nil {
		return fmt.Errorf("read %q: %w", path, err)
	}
	p.files[path], err = p.writer.PutFile(path, data)
	return err
}

// Copy implements oci.Files.
func (p *puller) Copy(path, from string) {
	file := p.files[from]
	file.Path = path
	p.files[path] = file
}
