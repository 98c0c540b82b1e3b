// Package export writes catalogs out of a store, and into a user's folder.
// The two halves meet in a stream, which may pass through a daemon's HTTP API.
package export

import (
	"bufio"
	"errors"
	"io"

	"catalogsync/catalog"
)

// ErrUnknownCatalog means that neither the config nor the store has the name.
var ErrUnknownCatalog = errors.New("no such catalog")

// FBC writes a catalog as JSON lines.
func FBC(w io.Writer, snapshot *catalog.Snapshot) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	for _, member := range snapshot.Packages() {
		if err := member.WriteFBC(buffered, nil); err != nil {
			return err
		}
	}
	return buffered.Flush()
}
