package filebased

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"catalogsync/internal/fbc"
	"catalogsync/internal/limit"
	"catalogsync/internal/source"
)

const (
	// Parsing takes many times a document's size, so documents of no more than this are parsed at once. A larger one goes alone.
	maxParsing = 8 << 20
	// A file with this many bad documents is no part of a catalog, and the rest of it is not worth parsing.
	maxBadDocuments = 20
	maxIgnoreFile   = 1 << 20
)

var errGivenUp = errors.New("the rest of the file is not read")

// reader turns files into blobs on the shelf. It takes one file at a time, and parses their documents on every processor.
type reader struct {
	source.Settings
	// parsed has what the last poll made of each document, by the SHA-256 of its text.
	parsed map[source.ShelfID][]blob

	ctx     context.Context
	workers *errgroup.Group
	parsing *semaphore.Weighted
	started []*reading
	// These two count against the limits, since a few bytes of YAML can make many of JSON.
	documents int
	size      atomic.Int64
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
	r := &reader{Settings: c.Settings, parsed: map[source.ShelfID][]blob{}, parsing: semaphore.NewWeighted(maxParsing)}
	r.workers, r.ctx = errgroup.WithContext(ctx)
	r.workers.SetLimit(runtime.GOMAXPROCS(0))
	for _, f := range c.memory.Files {
		for i, b := range f.Content.Blobs {
			// A document that is a list has several blobs, and is rare enough to be parsed each time.
			inList := (i > 0 && f.Content.Blobs[i-1].Document == b.Document) || (i+1 < len(f.Content.Blobs) && f.Content.Blobs[i+1].Document == b.Document)
			if !inList {
				r.parsed[b.Document] = f.Content.Blobs[i : i+1]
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
	switch {
	case path.Base(name) == fbc.IgnoreFile:
		var text []byte
		text, problem = fbc.ReadText(watched, maxIgnoreFile)
		current.Patterns = string(text)
	case strings.HasSuffix(name, ".tar.gz"):
		problem = errors.New("it is an archive; a folder of exported archives is served with type: directory")
	default:
		problem = fbc.Split(watched, r.Limits.FileSize, func(text fbc.Document) error {
			if current.bad.Load() >= maxBadDocuments {
				return errGivenUp
			}
			stop = r.parseLater(text, current)
			return stop
		})
	}
	if problem != nil {
		current.documents = append(current.documents, &document{err: problem})
	}
	return current, errors.Join(stop, watched.Err)
}

func (r *reader) parseLater(text fbc.Document, in *reading) error {
	if r.documents++; r.documents > r.Limits.CatalogFiles {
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
		if into.err != nil {
			in.bad.Add(1)
		}
		return err
	})
	return nil
}

func (r *reader) parse(text fbc.Document, into *document) error {
	sum := sha256.Sum256(text.Text)
	if earlier := r.parsed[sum]; earlier != nil && r.Shelf.Has(earlier[0].ID) {
		into.blobs = earlier
		return nil
	}
	var blobs []fbc.Blob
	if blobs, into.err = text.Parse(r.Limits); into.err != nil {
		return nil
	}
	for _, b := range blobs {
		if r.size.Add(int64(len(b.JSON))) > int64(r.Limits.CatalogSize) {
			return tooLarge(r.Limits)
		}
		id, err := r.Shelf.Put(b.JSON)
		if err != nil {
			return err
		}
		into.blobs = append(into.blobs, blob{id, len(b.JSON), sum, b.Package, b.Label(), b.Known(), b.Ambiguity})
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

func (f *reading) gather() {
	previous, afterProblem := "", false
	for _, d := range f.documents {
		if d.err != nil {
			if afterProblem = true; f.Problem == "" {
				f.Problem = d.err.Error()
			}
			f.suspect(previous)
		}
		for _, b := range d.blobs {
			if afterProblem {
				f.suspect(b.Package)
			}
			f.Blobs, previous, afterProblem = append(f.Blobs, b), b.Package, false
		}
	}
}

func (f *reading) suspect(pkg string) {
	if pkg != "" && !slices.Contains(f.Suspects, pkg) {
		f.Suspects = append(f.Suspects, pkg)
	}
}

func tooLarge(limits limit.Set) error {
	return fmt.Errorf("the size of the catalog %w", limit.Exceeded("catalogSize", limits.CatalogSize))
}

func tooManyBlobs(limits limit.Set) error {
	return fmt.Errorf("the number of blobs %w", limit.Exceeded("catalogFiles", limits.CatalogFiles))
}

func tooManyFiles(limits limit.Set) error {
	return fmt.Errorf("the number of files %w", limit.Exceeded("catalogFiles", limits.CatalogFiles))
}

// checkTotals holds a whole catalog against the limits, of which a poll may have read only a part.
func checkTotals(files []file, limits limit.Set) error {
	count, size := 0, limit.Bytes(0)
	for _, f := range files {
		for _, b := range f.Content.Blobs {
			count, size = count+1, size+limit.Bytes(b.Size)
		}
	}
	if count > limits.CatalogFiles {
		return tooManyBlobs(limits)
	} else if size > limits.CatalogSize {
		return tooLarge(limits)
	}
	return nil
}
