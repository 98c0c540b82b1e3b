package fbc

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"

	"catalogsync/internal/archive"
)

// A package is stored, and archived, as a file of JSON for each blob: FILE/NUMBER-LABEL.fbc.json, where FILE is the
// catalog's file that held the blob. Unpacked, those files are a file-based catalog again.
const storedSuffix = ".fbc.json"

// Label tells a blob from the others of its package, in a form that suits a file's name.
func (h Head) Label() string {
	label := url.PathEscape(strings.TrimSuffix(h.Schema+"-"+h.Name, "-"))
	if len(label) > 120 {
		return fmt.Sprintf("%.100s-%.8x", label, sha256.Sum256([]byte(label)))
	}
	return label
}

// StoredName names a blob that has that many of its package before it in its file.
func StoredName(file string, earlier int, label string) string {
	return fmt.Sprintf("%s/%05d-%s%s", file, earlier, label, storedSuffix)
}

// ParseStoredName undoes StoredName. It is not ok for the name of any other file.
func ParseStoredName(name string) (file, label string, ok bool) {
	numbered, hasSuffix := strings.CutSuffix(path.Base(name), storedSuffix)
	_, label, hasNumber := strings.Cut(numbered, "-")
	return path.Dir(name), label, hasSuffix && hasNumber
}

// StoredFiles splits a package's FBC file into the files that an fbc source would store it as.
func StoredFiles(data []byte) ([]archive.File, error) {
	var files []archive.File
	for blobs := json.NewDecoder(bytes.NewReader(data)); ; {
		var blob json.RawMessage
		if err := blobs.Decode(&blob); errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		head, err := ReadHead(blob)
		if err != nil {
			return nil, fmt.Errorf("blob %d: %w", len(files), err)
		}
		files = append(files, archive.File{Path: StoredName("catalog.json", len(files), head.Label()), Data: blob})
	}
}
