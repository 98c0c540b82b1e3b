// Package artifact defines the compiled form of one release: a small index that stays in memory, and the pieces
// that it refers to, which are read on demand. The compiler writes it, the store keeps it, and package catalog loads it.
//
// The JSON of these types is stored, and what earlier releases stored must stay readable.
package artifact

import (
	"crypto/sha256"
	"errors"

	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/internal/bundleformat"
	"catalogsync/internal/fbc"
	"catalogsync/internal/finding"
)

// ErrDamaged means that an artifact's files no longer hold what was written to them.
var ErrDamaged = errors.New("the compiled file is damaged")

// Index describes what a release holds.
type Index struct {
	Bundles []Bundle `json:"bundles"`
	// Packages come from package files and file-based catalogs. Single bundles have a Placement instead.
	Packages []Package      `json:"packages,omitempty"`
	Warnings []finding.Note `json:"findings,omitempty"`
	// Extras is a JSON list of a file-based catalog's blobs that belong to no package.
	Extras *Blobs `json:"extras,omitempty"`
}

// Blobs is JSON from a file-based catalog that passes through to the outputs.
type Blobs struct {
	Piece  Piece  `json:"piece"`
	Digest string `json:"digest"`
	// RefusedByOpm is set on those of a package whose graph or names an older opm served, and today's refuses.
	RefusedByOpm bool `json:"refusedByOpm,omitempty"`
}

// Bundle is the stored form of catalog.Bundle.
type Bundle struct {
	Name            string         `json:"name"`
	Version         string         `json:"version"`
	Release         string         `json:"release,omitempty"`
	DisplayName     string         `json:"displayName,omitempty"`
	Summary         string         `json:"summary,omitempty"`
	SkipRange       string         `json:"skipRange,omitempty"`
	Image           string         `json:"image,omitempty"`
	Provides        []property.GVK `json:"provides,omitempty"`
	ServiceAccounts []string       `json:"serviceAccounts,omitempty"`
	RefusedByOLMv1  string         `json:"refusedByOLMv1,omitempty"`
	Digest          string         `json:"digest"`
	ContentID       string         `json:"content,omitempty"`
	Needs           Needs          `json:"needs,omitzero"`
	// Recalled is set if the bundle was read back from an output. ContentID is then that of the bundle which was served, whatever its Image.
	Recalled bool `json:"recalled,omitempty"`
	Message
	Placement *Placement `json:"placement,omitempty"`
	// Blob is the olm.bundle as it was written, if the bundle came from a file-based catalog.
	Blob *Piece `json:"blob,omitempty"`
}

// Placement is where a single bundle asks to be in its package. With no channels, it asks for the default one.
type Placement struct {
	Package        string   `json:"package"`
	Channels       []string `json:"channels"`
	DefaultChannel string   `json:"defaultChannel,omitempty"`
	bundleformat.Edges
	// ChannelEdges take the place of Edges in the channels that they name.
	ChannelEdges map[string]bundleformat.Edges `json:"channelEdges,omitempty"`
}

// EdgesIn returns the edges that the bundle declares for a channel.
func (p *Placement) EdgesIn(channel string) bundleformat.Edges {
	if edges, own := p.ChannelEdges[channel]; own {
		return edges
	}
	return p.Edges
}

// Package is the stored form of catalog.Package.
type Package struct {
	Name           string    `json:"name"`
	DefaultChannel string    `json:"defaultChannel"`
	Channels       []Channel `json:"channels"`
	// Bundles are positions in Index.Bundles.
	Bundles      []int         `json:"bundles"`
	Deprecations []Deprecation `json:"deprecations,omitempty"`
	// Authored is an fbc.Authored, if the package came from a file-based catalog.
	Authored *Blobs `json:"authored,omitempty"`
}

// Deprecation tells users to move away from a channel, a bundle or, if it names neither, the whole package.
type Deprecation struct {
	Channel string `json:"channel,omitempty"`
	Bundle  string `json:"bundle,omitempty"`
	Message string `json:"message"`
}

// Channel is the stored form of catalog.Channel.
type Channel struct {
	Name    string  `json:"name"`
	Entries []Entry `json:"entries"`
}

// Entry is the stored form of catalog.Entry. Its SkipRange, if set, takes the place of the bundle's.
type Entry = fbc.Entry

// Piece tells a Reader where to find a header or a manifest. There is one in memory for each manifest, so it is kept small.
type Piece struct {
	// At is a position in Draft.Contents or, in a self-contained file, an offset.
	At   int64 `json:"o"`
	Size int32 `json:"n"`
	// CRC is set only in a self-contained file. The store has checksums of its own.
	CRC uint32 `json:"c,omitempty"`
	// Parts, if it is set, has the pieces that this one is joined from, and At means nothing.
	Parts *[]Piece `json:"p,omitempty"`
}

// Append appends the piece, or each of its parts, to dst.
func (p Piece) Append(dst []byte, from Reader) (_ []byte, err error) {
	if p.Parts == nil {
		return from.AppendPiece(dst, p)
	}
	for _, part := range *p.Parts {
		if dst, err = from.AppendPiece(dst, part); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// Reader reads the pieces of one artifact. It is safe for concurrent use.
type Reader interface {
	// AppendPiece appends a piece that has no parts to dst. It fails with ErrDamaged rather than return other bytes than were written.
	AppendPiece(dst []byte, piece Piece) ([]byte, error)
}

// Draft is an artifact in memory, as the compiler makes it.
type Draft struct {
	Index
	Contents []Content
	// Sink, if it is set, is offered each content as it is added. Of one that it takes, Contents keeps only the sum.
	Sink Sink

	positions map[[sha256.Size]byte]int
}

// Sink stores a content ahead of its draft, and reports whether it could.
type Sink func(Content) (taken bool)

// Content is the bytes of a piece.
type Content struct {
	Data []byte
	Sum  [sha256.Size]byte
	// Stored is set, and Data is nil, once a Sink has taken it.
	Stored bool
}

// NewContent returns the content of some bytes.
func NewContent(data []byte) Content { return Content{Data: data, Sum: sha256.Sum256(data)} }

// Add returns the piece for some content, which is kept once however often it is added.
func (d *Draft) Add(content Content) Piece {
	position, known := d.positions[content.Sum]
	if !known {
		if d.positions == nil {
			d.positions = map[[sha256.Size]byte]int{}
		}
		position = len(d.Contents)
		d.positions[content.Sum] = position
		d.Contents = append(d.Contents, content)
		if d.Sink != nil && d.Sink(content) {
			d.Contents[position] = Content{Sum: content.Sum, Stored: true}
		}
	}
	return Piece{At: int64(position), Size: int32(len(content.Data))}
}

// AddJoined returns a piece that reads as several contents, one after another. Each of them is kept once.
func (d *Draft) AddJoined(contents ...Content) Piece {
	var parts []Piece
	size := 0
	for _, content := range contents {
		parts = append(parts, d.Add(content))
		size += len(content.Data)
	}
	return Piece{Size: int32(size), Parts: &parts}
}

// AppendPiece makes a draft that has no Sink the Reader of its own pieces.
func (d *Draft) AppendPiece(dst []byte, piece Piece) ([]byte, error) {
	return append(dst, d.Contents[piece.At].Data...), nil
}
