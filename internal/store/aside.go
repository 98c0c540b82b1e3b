package store

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"
)

// setAside moves the originals along with a damaged index. Left in place they would be collected, and they may be the last copies.
func setAside(dir string, cause error, log *slog.Logger) error {
	aside, err := os.MkdirTemp(dir, "damaged-"+time.Now().UTC().Format("20060102T150405-"))
	if err != nil {
		return fmt.Errorf("%s: %w, and cannot be set aside: %w", dir, cause, err)
	}
	for _, name := range []string{archivesDir, indexFile} {
		if err := os.Rename(filepath.Join(dir, name), filepath.Join(aside, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s: %w, and cannot be set aside: %w", dir, cause, err)
		}
	}
	if err := writeTreesAsArchives(aside); err != nil {
		log.Error("some of the originals that were set aside remain only in packs", "error", err)
	}
	log.Error("the store's index is damaged; it was set aside with its archives, and the sources will be synced afresh",
		"error", cause, "folder", aside)
	return nil
}

// writeTreesAsArchives writes a tar.gz beside the packs for each tree in them, so that a directory source can serve the folder.
func writeTreesAsArchives(dir string) error {
	s := newStore(dir)
	defer s.handles.CloseAll()
	trees, failure := s.originals.Parents()
	for _, tree := range trees {
		blob, err := s.packTree(tree.String())
		if err != nil {
			failure = err
			continue
		}
		path := s.archivePath(archiveName(blob))
		if err := os.WriteFile(path, blob, fileMode); err != nil {
			return errors.Join(err, os.Remove(path))
		}
	}
	return failure
}
