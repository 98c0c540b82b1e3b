// Package export writes catalogs out of a store, and into a user's folder.
// The two halves meet in a stream, which may pass through a daemon's HTTP API.
package export

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/fbc"
	"catalogsync/internal/guard"
)

// FBC writes a catalog as JSON lines.
func FBC(w io.Writer, snapshot *catalog.Snapshot) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	for _, member := range snapshot.Packages() {
		if err := member.WriteFBC(buffered, nil); err != nil {
			return err
		}
	}
	if err := WriteExtras(buffered, snapshot); err != nil {
		return err
	}
	return buffered.Flush()
}

// WriteExtras writes the blobs that belong to no package, as JSON lines.
func WriteExtras(w io.Writer, snapshot *catalog.Snapshot) error {
	for _, extras := range snapshot.Extras() {
		if err := extras.WriteFBC(w); err != nil {
			return err
		}
	}
	return nil
}

// ExtrasItems are the items of the file that WriteExtras fills.
func (c *Content) ExtrasItems() []guard.Item {
	sum := sha256.New()
	_ = WriteExtras(sum, c.Curated) // A failure to read is reported when the file is written.
	item := extrasItem(sum)
	item.MayLackParts = slices.ContainsFunc(c.Known.Sources, func(s guard.Source) bool { return s.NeverWhole })
	return []guard.Item{item}
}

// extrasItem describes the file of extras by the sum of its bytes. That file records no origins, since they would change its blobs.
func extrasItem(sum hash.Hash) guard.Item {
	return guard.Item{Package: fbc.Extras, Digest: guard.ShortDigest(hex.EncodeToString(sum.Sum(nil)))}
}
