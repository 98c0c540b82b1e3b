package filebased

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"catalogsync/internal/archive"
	"catalogsync/internal/fbc"
	"catalogsync/internal/limit"
	"catalogsync/internal/redact"
	"catalogsync/internal/source"
)

const (
	// Parsing takes many times a document's size, so documents of no more than this are parsed at once. A larger one goes alone.
	maxParsing = 8 << 20
	// A file with this many bad documents is no part of a catalog, and the rest of it is not worth parsing.
	maxBadDocuments = 20
	// This bounds each ignore file, and all of a catalog's together, since every path is held against every pattern.
	maxPatterns = 64 << 10
)

var errGivenUp = errors.New("the rest of the file is not read")

// reader turns files into blobs in the cache. It takes one file at a time, and parses their documents on every processor.
type reader struct {
	source.Settings
	// parsed has what the last poll made of each document, by the SHA-256 of its text.
	parsed map[source.CacheID][]blob

	ctx     context.Context
	workers *errgroup.Group
	parsing *semaphore.Weighted
	started []*reading
	// These two count against the limits, since a few bytes of YAML can make many of JSON.
	count, size atomic.Int64
}

// reading is one file. Its content is set once the reader has finished.
type reading struct {
	content
	documents []*document
	bad       atomic.Int32
}

type document struct {
	blobs []blob
	err   error
}

func (c *catalog) newReader(ctx context.Context) *reader {
	r := &reader{Settings: c.Settings, parsed: map[source.CacheID][]blob{}, parsing: semaphore.NewWeighted(maxParsing)}
	r.workers, r.ctx = errgroup.WithContext(ctx)
	r.workers.SetLimit(runtime.GOMAXPROCS(0))
	for _, f := range c.memory.Files {
		blobs := f.Content.Blobs
		for i, b := range blobs {
			// A document that is a list has several blobs, and is rare enough to be parsed each time.
			inList := (i > 0 && blobs[i-1].Document == b.Document) || (i+1 < len(blobs) && blobs[i+1].Document == b.Document)
			// A refusal names a line, which may have moved.
			if !inList && b.Refusal == "" {
				r.parsed[b.Document] = blobs[i : i+1]
			}
		}
	}
	return r
}

// start reads a file to its end, and leaves its documents to be parsed. What is wrong with the content is no error here.
func (r *reader) start(name string, file io.Reader) (*reading, error) {
	current, watched := new(reading), &source.WatchedReader{From: file}
	r.started = append(r.started, current)
	var problem, stop error
	visit := func(text fbc.Document) error {
		if current.bad.Load() >= maxBadDocuments {
			return errGivenUp
		}
		stop = r.parseLater(text, current)
		return stop
	}
	switch {
	case isIgnoreFile(name):
		var text []byte
		text, problem = fbc.ReadText(watched, maxPatterns)
		current.IsIgnoreFile, current.Patterns = true, string(text)
	case strings.HasSuffix(name, ".tar.gz"):
		problem = splitArchive(watched, r.Limits, visit)
	default:
		problem = fbc.Split(watched, r.Limits.FileSize, visit)
	}
	current.IsRead = true
	if problem != nil {
		current.documents = append(current.documents, &document{err: problem})
	}
	return current, errors.Join(stop, watched.Err)
}

// splitArchive takes the files of a tar.gz for one, so that what `export --archives` wrote is a catalog too.
func splitArchive(file io.Reader, limits limit.Set, visit func(fbc.Document) error) error {
	return archive.EachOfCatalog(file, limits, func(name string, _ int64, content io.Reader) error {
		if err := fbc.Split(content, limits.FileSize, visit); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	})
}

func (r *reader) parseLater(text fbc.Document, in *reading) error {
	if r.count.Add(1) > int64(r.Limits.CatalogFiles) {
		return tooManyBlobs(r.Limits)
	}
	weight := int64(min(len(text.Text), maxParsing))
	if err := r.parsing.Acquire(r.ctx, weight); err != nil {
		return context.Cause(r.ctx)
	}
	into := new(document)
	in.documents = append(in.documents, into)
	r.workers.Go(func() error {
		defer r.parsing.Release(weight)
		err := r.parse(text, into)
		if into.err != nil && !fbc.IsForeign(into.err) {
			in.bad.Add(1)
		}
		return err
	})
	return nil
}

func (r *reader) parse(text fbc.Document, into *document) error {
	sum := sha256.Sum256(text.Text)
	if earlier := r.parsed[sum]; earlier != nil && !text.IsOutline() && r.Cache.Has(earlier[0].ID) {
		into.blobs = earlier
		return nil
	}
	var blobs []fbc.Blob
	if blobs, into.err = text.Parse(r.Limits); into.err != nil {
		return nil
	}
	if len(blobs) > 1 && r.count.Add(int64(len(blobs)-1)) > int64(r.Limits.CatalogFiles) {
		return tooManyBlobs(r.Limits)
	}
	for _, b := range blobs {
		if r.size.Add(int64(len(b.JSON))) > int64(r.Limits.CatalogSize) {
			return tooLarge(r.Limits)
		}
		id, err := r.Cache.Put(b.JSON)
		if err != nil {
			return err
		}
		into.blobs = append(into.blobs, blob{
			ID: id, Size: len(b.JSON), Document: sum, Package: b.Package, Label: b.Label(), KnownSchema: b.Known(),
			Ambiguity: b.Ambiguity, Refusal: b.Refusal, TemplateType: b.TemplateType(),
		})
	}
	return nil
}

// finish waits for the parsing, and fills in each reading. It must be called, even after a failure.
func (r *reader) finish() error {
	err := r.workers.Wait()
	for _, current := range r.started {
		current.gather()
	}
	return err
}

// gather blames a bad document on the package that it names, or on one that has all the file's other blobs or those on both sides of it.
func (f *reading) gather() {
	packages, previous, afterProblem := map[string]bool{}, "", false
	for _, d := range f.documents {
		if d.err != nil {
			afterProblem = true
			if f.Problem == "" {
				f.Problem = redact.Line(d.err.Error())
			}
			if headless, parsed := errors.AsType[*fbc.HeadError](d.err); parsed {
				f.suspect(redact.Line(headless.LikelyPackage))
			}
		}
		for _, b := range d.blobs {
			if afterProblem && b.Package == previous {
				f.suspect(previous)
			}
			f.Blobs = append(f.Blobs, b)
			packages[b.Package] = true
			previous, afterProblem = b.Package, false
		}
	}
	if f.Problem != "" && len(packages) == 1 {
		f.suspect(previous)
	}
	f.IsForeign = f.Problem != "" && !slices.ContainsFunc(f.documents, func(d *document) bool { return d.err != nil && !fbc.IsForeign(d.err) })
}

func (f *reading) suspect(pkg string) {
	if pkg != "" && !slices.Contains(f.Suspects, pkg) {
		f.Suspects = append(f.Suspects, pkg)
	}
}
