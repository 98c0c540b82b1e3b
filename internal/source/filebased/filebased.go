// Package filebased polls a file-based catalog, which is in an index image, a folder or one file. Each package is an item.
//
// Only a file's content says which packages it holds, so a poll reads the whole catalog before it can list any. It puts each
// blob in the source's cache as JSON, and remembers where that came from. A later poll then parses only the blobs that are new.
//
// It reads a little more than opm does: UTF-16 with a byte-order mark, a list of blobs, an empty YAML document, and the files in a tar.gz.
// A layer is read before its .indexignore is known, so the ignored files of an image count against the limits.
package filebased

import (
	"context"
	"fmt"

	"catalogsync/internal/source"
)

type catalog struct {
	source.Settings
	// memory is nil until the first poll has taken it from the cache.
	memory *memory
	// refusal is why the last image that was read cannot be followed. It spares pulling that image at each poll.
	refusal refusal
}

// New returns a source of type fbc.
func New(settings source.Settings) source.Source { return &catalog{Settings: settings} }

func (*catalog) Traits() source.Traits { return source.Traits{IsCatalog: true} }

// View reads what has changed since the last poll.
func (c *catalog) View(ctx context.Context, poll source.Poll) (source.View, error) {
	if c.memory == nil {
		c.memory = recall(c.Cache, c.Limits)
	}
	var signed *signedImage
	var err error
	if c.Config.Image == "" {
		err = c.readPath(ctx, poll.Recheck)
	} else if signed, err = c.readImage(ctx, poll); err != nil {
		err = fmt.Errorf("image %s: %w", c.Config.Image, err)
	}
	if err == nil {
		err = checkRendered(c.memory.Files)
	}
	if err != nil {
		// This lets go of what was read in vain. It writes nothing, and so cannot fail.
		_ = c.Cache.Keep(c.Cache.Kept())
		return nil, err
	}
	if signed != nil {
		return signed.view(c.Settings, c.memory), nil
	}
	return newView(c.Settings, c.memory, ""), nil
}
