package bundles

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync"

	"catalogsync/config"
	"catalogsync/internal/archive"
	"catalogsync/internal/compile"
	"catalogsync/internal/curate"
	"catalogsync/internal/limit"
	"catalogsync/internal/redact"
	"catalogsync/internal/registries"
	"catalogsync/internal/review"
	"catalogsync/internal/source"
	"catalogsync/internal/source/credentials"
	"catalogsync/internal/store"
)

// ErrNotAtHand means that only a registry has what was asked for, and the reader may not ask one.
var ErrNotAtHand = errors.New("its image has not been fetched")

// IsLasting reports whether a failure would recur at each try under the same config.
func IsLasting(err error) bool {
	_, isUnlisted := errors.AsType[*registries.NotListedError](err)
	return isUnlisted || errors.Is(err, source.ErrInvalid) || limit.IsExceeded(err)
}

func invalid(format string, args ...any) error {
	return source.Mark(redact.Error(fmt.Errorf(format, args...)), source.ErrInvalid)
}

// Reach says where a reader may look.
type Reach bool

// The values of Reach.
const (
	AtHand Reach = false
	Fetch  Reach = true
)

// Options says how a reader works.
type Options struct {
	Config      *config.Config
	Credentials credentials.Reader
	Reach       Reach
	// Requested is set if the bundles are among the requests of a catalog, and so need not be kept any longer than they are.
	Requested bool
}

// Reader lasts for one round of work, in which a fetch that has failed is not tried again. It is safe for concurrent use.
type Reader struct {
	library *Library
	options Options
	round   *registries.Round
	memo    *compile.Memo

	mu sync.Mutex
	// failures are by the names of the source and the image.
	failures map[string]error
	hosts    map[string]*host
}

// NewReader returns a reader, which the caller must close.
func (l *Library) NewReader(options Options) *Reader {
	return &Reader{
		library: l, options: options, round: registries.NewRound(options.Config, options.Credentials), memo: compile.NewMemo(),
		failures: map[string]error{}, hosts: map[string]*host{},
	}
}

// Close saves what was fetched. If the store cannot take that, the library's next Save reports it.
func (r *Reader) Close() {
	r.round.Close()
	_ = r.library.Save()
}

func isInline(subject curate.Subject) bool {
	return subject.OwnImage() == "" && !subject.IsPlaceholder()
}

// Fetches reports whether the reader may ask a registry.
func (r *Reader) Fetches() bool { return r.options.Reach == Fetch }

// Manifests returns a bundle's objects as JSON, the CSV first. A bundle that is named by tag must have been given its digest.
func (r *Reader) Manifests(ctx context.Context, subject curate.Subject) ([][]byte, error) {
	content, err := r.read(ctx, subject)
	return content.Manifests, err
}

// Profile is like Manifests. It also fails if OLM could find more in the bundle's image than the profile would show.
func (r *Reader) Profile(ctx context.Context, subject curate.Subject) (*review.Profile, error) {
	content, err := r.read(ctx, subject)
	if err != nil {
		return nil, err
	}
	if len(content.Hazards) > 0 {
		return nil, invalid("a person must read the image of %s: %s", subject.Name, redact.FirstFew(content.Hazards))
	}
	profile, err := review.Read(content.Manifests, subject.Needs())
	if err != nil {
		return nil, invalid("%s: %w", subject.Name, err)
	}
	return profile, nil
}

func (r *Reader) read(ctx context.Context, subject curate.Subject) (content compile.Image, err error) {
	if isInline(subject) {
		content.Manifests, err = subject.AsCompiled().Manifests()
		return content, err
	}
	files, err := r.files(ctx, subject)
	if err != nil {
		return content, err
	}
	if len(files) > 0 && path.Dir(files[0].Path) == inlineFolder {
		for _, file := range files {
			content.Manifests = append(content.Manifests, file.Data)
		}
		return content, nil
	}
	if content, err = r.memo.ReadImage(files, r.options.Config.Limits); err != nil {
		return content, invalid("the image of %s cannot be read: %w", subject.Name, err)
	}
	if content.Name != subject.Name {
		return compile.Image{}, invalid("the image of %s holds another bundle, %q", subject.Name, content.Name)
	}
	return content, nil
}

// files fetches the image again if the store's copy is damaged.
func (r *Reader) files(ctx context.Context, subject curate.Subject) ([]archive.File, error) {
	tree, err := r.tree(ctx, subject)
	if err != nil {
		return nil, err
	}
	files, err := r.readTree(tree)
	if !errors.Is(err, store.ErrDamaged) {
		return files, err
	}
	r.library.forget(tree)
	if tree, err = r.fetch(ctx, subject); err != nil {
		return nil, err
	}
	return r.readTree(tree)
}

func (r *Reader) readTree(tree string) ([]archive.File, error) {
	files, err := r.library.store.Tree(tree)
	if err != nil {
		return nil, err
	}
	return r.library.store.ReadFiles(files, nil)
}

func (r *Reader) tree(ctx context.Context, subject curate.Subject) (string, error) {
	if !r.options.Requested {
		r.library.lookAt(subject)
	}
	if tree := r.library.treeOf(subject); tree != "" {
		return tree, nil
	}
	return r.fetch(ctx, subject)
}

// Prefetch does all the waiting for a registry that reading a bundle would, and takes little memory. The read then reports any failure.
func (r *Reader) Prefetch(ctx context.Context, subject curate.Subject) {
	if !isInline(subject) {
		_, _ = r.tree(ctx, subject)
	}
}

// inlineFolder has the manifests in the tree of an inline bundle. No file of an image is stored there.
const inlineFolder = "inline"

// Keep has the library hold a bundle under its content digest, so that a placeholder for it can be read once its source has dropped it.
func (r *Reader) Keep(ctx context.Context, subject curate.Subject) error {
	writer := r.library.store.NewWriter()
	tree, err := r.treeToKeep(ctx, subject, writer)
	if err != nil {
		writer.Close()
		return err
	}
	r.library.add(subject.ContentDigest(), tree, writer)
	return nil
}

func (r *Reader) treeToKeep(ctx context.Context, subject curate.Subject, writer *store.Writer) (string, error) {
	if !isInline(subject) {
		// Reading comes first, since it replaces a tree that is damaged.
		if _, err := r.files(ctx, subject); err != nil {
			return "", err
		}
		tree, err := r.tree(ctx, subject)
		writer.Hold(tree)
		return tree, err
	}
	manifests, err := r.Manifests(ctx, subject)
	if err != nil {
		return "", err
	}
	files := make([]store.TreeFile, len(manifests))
	for i, data := range manifests {
		if files[i], err = writer.PutFile(fmt.Sprintf("%s/%09d", inlineFolder, i), data); err != nil {
			return "", err
		}
	}
	original, err := writer.PutTree(files)
	return original.Tree, err
}
