package recall

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/artifact"
	"catalogsync/internal/build"
	"catalogsync/internal/compile"
	"catalogsync/internal/curate"
	"catalogsync/internal/fbc"
	"catalogsync/internal/guard"
	"catalogsync/internal/limit"
	"catalogsync/internal/memory"
	"catalogsync/internal/redact"
	"catalogsync/internal/redirect"
	"catalogsync/internal/store"
	"catalogsync/sync"
)

// Image is what a catalog has published.
type Image interface {
	// Digest is that of the image's manifest.
	Digest() string
	// Record passes the record that is kept beside the image to read, if there is one.
	Record(ctx context.Context, read func(io.Reader)) error
	// Packages visits the FBC of each package, with the origins that it records.
	Packages(ctx context.Context, visit func(pkg string, origins []guard.Item, file io.Reader) error) error
	Close()
}

// Published returns the packages that a catalog's image holds, by name. They can be read for as long as the writer is open.
func Published(ctx context.Context, b *build.Build, c *build.Catalog, image Image, s *store.Store, w *store.Writer) (map[string]*catalog.Package, error) {
	r := &restorer{build: b, store: s, writer: w, log: slog.New(slog.DiscardHandler), fetched: map[string][]*catalog.Package{}}
	record, err := r.readRecord(ctx, c, image)
	if err != nil {
		return nil, err
	}
	packages := map[string]*catalog.Package{}
	// Nothing of this is served, so it needs no signature.
	for name, pkg := range r.restore(c, record.last(), func(string) bool { return true }).Packages {
		packages[name] = pkg.Form()
	}
	return packages, nil
}

// last returns the stage of the catalog that the record is of.
func (r *Record) last() *stage { return &r.Stages[len(r.Stages)-1] }

// readRecord returns the record that goes with an image, and fetches the content that the sources no longer offer.
func (r *restorer) readRecord(ctx context.Context, c *build.Catalog, image Image) (*Record, error) {
	record := &Record{Stages: []stage{{}}}
	err := image.Record(ctx, func(file io.Reader) {
		if decoded, err := decode(file); err == nil {
			record = decoded
		} else {
			r.log.Warn("the record beside the image is unreadable, so all that the image lacks waits anew", "catalog", c.Name, "error", redact.Error(err))
		}
	})
	if err != nil {
		return nil, err
	}
	r.takeCarried(c, record)
	// The catalog may have been renamed since.
	own := record.last()
	own.Name = c.Name
	if own.Packages == nil {
		own.Packages = map[string]outline{}
	}
	err = image.Packages(ctx, func(pkg string, origins []guard.Item, file io.Reader) error {
		// The image has the last word, since the record may be missing, or from before the image was last pushed.
		isRecorded := own.Packages[pkg].covers(origins)
		if isRecorded && !r.lacksContent(c, pkg, own.Packages[pkg]) {
			return nil
		}
		data, err := io.ReadAll(limit.Reader(file, "unpackedSize", r.build.Config.Limits.UnpackedSize))
		switch {
		case limit.IsExceeded(err):
		case err != nil:
			return err
		case isRecorded:
			err = r.readBack(c, pkg, data, own.Packages[pkg])
		default:
			err = r.readUnrecorded(c, own, pkg, data, origins)
		}
		r.warn(pkg, err)
		return nil
	})
	return record, err
}

// fromImage returns the memory of a catalog that has published an image, and of each of its earlier stages, by name.
func (r *restorer) fromImage(ctx context.Context, c *build.Catalog, image Image) (map[string]*memory.Catalog, error) {
	record, err := r.readRecord(ctx, c, image)
	if err != nil {
		return nil, err
	}
	own, memories := record.last(), map[string]*memory.Catalog{}
	for _, cfg := range r.build.Config.Stages(c.Name) {
		s := record.stage(cfg.Name)
		if s == nil || cfg.Name == c.Name {
			s = own
		}
		earlier := r.build.Catalog(cfg.Name)
		if s == own && earlier != c {
			s = r.impliedBy(own, earlier)
		}
		memories[cfg.Name] = r.restore(earlier, s, func(source string) bool { return !r.checksSignatures(c, source) })
	}
	return memories, nil
}

// impliedBy stands in for a stage that the record lacks. What a later stage served, and took from one of this one's roots, has passed through it.
func (r *restorer) impliedBy(later *stage, c *build.Catalog) *stage {
	implied := &stage{Keys: later.Keys, Seen: later.Seen, Packages: map[string]outline{}}
	for pkg, o := range later.Packages {
		if len(offers(r.build, c, pkg, o.Source)) > 0 && curate.Chooses(c.Config, pkg, o.Repository) {
			o.From, o.Since = "", nil
			implied.Packages[pkg] = o
		}
	}
	return implied
}

// checksSignatures reports whether a source, or any that it may have been renamed to, has `verify`.
// Whoever can push to the catalog's repository could otherwise have unsigned content served in that source's name.
func (r *restorer) checksSignatures(c *build.Catalog, source string) bool {
	return slices.ContainsFunc(r.build.RootsOf(c), func(state *sync.State) bool {
		return state.Config.Verify.IsSet() && (state.Config.Name == source || !slices.Contains(c.Roots, source))
	})
}

// covers reports whether the outline has every bundle of a published file.
func (o outline) covers(origins []guard.Item) bool {
	return len(o.Bundles) > 0 && !slices.ContainsFunc(origins, func(item guard.Item) bool {
		return slices.ContainsFunc(item.Bundles, func(name string) bool { return o.bundle(name).Name == "" })
	})
}

// readBack compiles a published package. Its bundles take the identities in the outline, so that they count as the ones that were served.
func (r *restorer) readBack(c *build.Catalog, pkg string, data []byte, o outline) error {
	draft, err := r.compile(c, pkg, data, o)
	if err != nil {
		return err
	}
	for i := range draft.Bundles {
		bundle := &draft.Bundles[i]
		if served := o.bundle(bundle.Name); served.Digest != "" {
			bundle.Digest, bundle.ContentID, bundle.Release, bundle.SkipRange = served.Digest, served.ContentID, served.Release, served.SkipRange
			bundle.Recalled = true
		}
	}
	return r.take(pkg, draft)
}

// unmoved gives a bundle's blob the image that it had before `rewriteImages`, which will be applied to it again.
// If no image is on record, as for an inline bundle, that is found by undoing each stage's rewrites.
func (r *restorer) unmoved(c *build.Catalog, blob []byte, o outline) []byte {
	var published struct {
		Name  string
		Image json.RawMessage
	}
	var moved string
	if json.Unmarshal(blob, &published) != nil || json.Unmarshal(published.Image, &moved) != nil || moved == "" {
		return blob
	}
	image := o.bundle(published.Name).Image
	if image == "" {
		image = moved
		for _, stage := range slices.Backward(r.build.Config.Stages(c.Name)) {
			var back []config.Rewrite
			for _, rewrite := range stage.RewriteImages {
				back = append(back, config.Rewrite{From: rewrite.To, To: rewrite.From})
			}
			image, _ = redirect.Rewrite(image, back)
		}
	}
	original, _ := json.Marshal(image) // A string cannot fail to encode.
	return bytes.ReplaceAll(blob, published.Image, original)
}

// readUnrecorded makes a package's outline from the image alone. A bundle that a source still offers is taken to be the one that was served,
// unless the origins say that its content was another.
func (r *restorer) readUnrecorded(c *build.Catalog, into *stage, pkg string, data []byte, origins []guard.Item) error {
	draft, err := r.compile(c, pkg, data, outline{})
	if err != nil {
		return err
	}
	note, contents := memory.Note{Repository: pkg}, map[string]string{}
	for _, item := range origins {
		note = memory.Note{Source: item.Source, Repository: cmp.Or(item.Repository, pkg), Release: item.Name}
		for i, content := range item.Contents[:min(len(item.Contents), len(item.Bundles))] {
			contents[item.Bundles[i]] = content
		}
	}
	for _, offered := range offers(r.build, c, pkg, note.Source) {
		for i, bundle := range draft.Bundles {
			if same := offered.Bundle(bundle.Name); same != nil && wasServed(same, contents[bundle.Name]) {
				draft.Bundles[i].ContentID, draft.Bundles[i].Recalled = same.ContentID(), true
			}
		}
	}
	if err := r.take(pkg, draft); err != nil {
		return err
	}
	into.Packages[pkg] = outlineOf(r.fetched[pkg][len(r.fetched[pkg])-1], note)
	return nil
}

// wasServed reports whether a source's bundle is the one of which an origin recorded that content, which is empty if it recorded none.
// It leaves out a bundle that goes by its image's digest, since the published one does so too.
func wasServed(offered *catalog.Bundle, content string) bool {
	return !catalog.IsImageDigest(offered.ContentID()) && (content == "" || content == guard.ShortContent(offered.ContentID()))
}

// compile takes a package's published file. The outline, which may be empty, has the images that are on record.
func (r *restorer) compile(c *build.Catalog, pkg string, data []byte, o outline) (*artifact.Draft, error) {
	files, err := fbc.StoredFiles(data)
	if err != nil {
		return nil, err
	}
	for i := range files {
		files[i].Data = r.unmoved(c, files[i].Data, o)
	}
	return compile.Published(pkg, files, r.build.Config.Limits)
}
