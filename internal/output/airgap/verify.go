package airgap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"catalogsync/internal/httpclient"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/transfer"
)

// verifyFolder reads every file that the load could need, so that a damaged folder changes nothing in the registry.
func (l *loader) verifyFolder(ctx context.Context) error {
	to := &verifier{loader: l}
	var jobs []transfer.Job
	for _, image := range l.contents.Images {
		if image.InBase {
			continue
		}
		for tag, digest := range image.Copy.Tags() {
			l.inFolder(image).Note(tag, digest)
		}
		jobs = append(jobs, transfer.Job{Image: image.Source.At(image.Copy.Digest).String(), From: transfer.Only(l.inFolder(image)), To: to})
	}
	if _, err := copyAll(ctx, new(transfer.Copier), jobs, "checking", l.Progress); err != nil {
		return fmt.Errorf("nothing was pushed, since %w", err)
	}
	return nil
}

// verifier is a destination that reads each blob once, and keeps nothing.
type verifier struct {
	transfer.Built
	*loader
	read sync.Map
}

func (*verifier) Name() (host, path string) { return "", "" }

func (*verifier) PutManifest(context.Context, string, transfer.Manifest) error { return nil }

func (v *verifier) HasBlob(_ context.Context, digest string) (bool, error) {
	_, wasRead := v.read.Load(digest)
	return wasRead || !v.contents.Base[digest].IsZero(), nil
}

func (v *verifier) PutBlob(_ context.Context, blob v1.Descriptor, _ string, open func() (io.Reader, error)) error {
	if err := v.folder.CheckSize(blob); err != nil {
		return err
	}
	body, err := open()
	if err == nil {
		_, err = io.Copy(io.Discard, body)
	}
	if err == nil {
		v.read.Store(blob.Digest.String(), true)
	}
	return err
}

// checkBase fails unless the registry has all that an update leaves out.
func (l *loader) checkBase(ctx context.Context) error {
	var mu sync.Mutex
	var missing []string
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(httpclient.Parallel)
	check := func(of mirror.Reference, record transfer.Copy) {
		group.Go(func() error {
			err := transfer.Check(ctx, l.registry.at(l.paths[of]), record)
			if !errors.Is(err, transfer.ErrLost) && !isAbsent(err) {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			missing = append(missing, fmt.Sprintf("%s: %v", l.places[of], err))
			return nil
		})
	}
	for _, image := range l.contents.Images {
		if image.InBase {
			record := image.Copy
			if held, isHeld := l.held[l.heldOf(image).key()]; isHeld {
				record = held.Copy
			}
			record.Tag = "" // The load sets it again.
			check(image.Source, record)
		}
	}
	for _, digest := range slices.Sorted(maps.Keys(l.contents.Base)) {
		holder, record := l.contents.Base[digest], transfer.Copy{Blobs: []string{digest}}
		check(holder, record)
		l.copier.Remember(l.registry.at(l.paths[holder]), record)
	}
	if err := group.Wait(); err != nil || len(missing) == 0 {
		return err
	}
	return listError("nothing was pushed, since the folder is an update, and the registry lacks some of its base; "+
		"load the earlier folders first, or save without --since. It lacks", missing)
}
