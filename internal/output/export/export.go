// Package export writes catalogs out of a store, and into a user's folder.
// The two halves meet in a stream, which may pass through a daemon's HTTP API.
package export

import (
	"bufio"
	"io"

	"catalogsync/catalog"
	"catalogsync/internal/output"
)

// FBC writes a catalog as JSON lines.
func FBC(w io.Writer, snapshot *catalog.Snapshot) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	for _, member := range snapshot.Packages() {
		if err := member.WriteFBC(buffered); err != nil {
			return err
		}
	}
	if err := output.WriteExtras(buffered, snapshot); err != nil {
		return err
	}
	return buffered.Flush()
}
