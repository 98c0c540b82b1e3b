package catalog

import (
	"encoding/json"
	"io"

	"catalogsync/internal/artifact"
	"catalogsync/internal/fbc"
	"catalogsync/internal/lists"
)

// storedJSON is a part of a file-based catalog that passes through to the outputs. It is read from disk on demand.
type storedJSON struct {
	artifact.Blobs
	pieces artifact.Reader
}

func loadJSON(stored *artifact.Blobs, pieces artifact.Reader) *storedJSON {
	if stored == nil {
		return nil
	}
	return &storedJSON{*stored, pieces}
}

func decodeStored[T any](pieces artifact.Reader, piece artifact.Piece) (value T, err error) {
	data, err := piece.Append(nil, pieces)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// description returns what a file-based catalog says of the package, beside its graph.
// For a package that came from elsewhere, that is made from the head of its default channel.
func (p *Package) description() (fbc.Authored, error) {
	if p.authored != nil {
		return decodeStored[fbc.Authored](p.authored.pieces, p.authored.Piece)
	}
	icon, err := p.Icon()
	return fbc.Authored{Package: fbc.Package{Icon: icon, Description: p.Head().Summary}}, err
}

// Description returns the text of a file-based catalog's olm.package, or else the summary of the default channel's head.
func (p *Package) Description() (string, error) {
	authored, err := p.description()
	return authored.Package.Description, err
}

// Extras are the blobs of a source's file-based catalog that have an unknown schema and belong to no package.
type Extras struct {
	Source string
	stored *storedJSON
}

// WriteFBC writes the blobs as JSON lines.
func (e Extras) WriteFBC(w io.Writer) error {
	blobs, err := decodeStored[[]json.RawMessage](e.stored.pieces, e.stored.Piece)
	if err != nil {
		return err
	}
	return writeLines(w, blobs...)
}

// ExtrasOf returns the extras among a source's parts.
func ExtrasOf(source string, parts []Part) []Extras {
	parts = lists.Filter(parts, func(part Part) bool { return part.Artifact.extras != nil })
	return lists.Map(parts, func(part Part) Extras { return Extras{source, part.Artifact.extras} })
}
