package fbc

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"strings"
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
