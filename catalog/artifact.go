package catalog

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"

	"catalogsync/internal/compile/bundleformat"
)

// A compiled file is the manifests, each once; then the index as JSON; then a trailer with
// the index's length and a CRC of all before it. Files of earlier releases must keep opening.
const trailerSize = 8

// Artifact is an opened compiled file: what one blob, folder or image holds.
type Artifact struct {
	packages []*Package
	loose    []looseBundle
	findings []Finding
}

// looseBundle is in the bundle format, where the graph comes from all the bundles of a package together.
type looseBundle struct {
	placement
	*Bundle
}

type placement struct {
	Package        string   `json:"package"`
	Channels       []string `json:"channels"`
	DefaultChannel string   `json:"defaultChannel,omitempty"`
	Replaces       string   `json:"replaces,omitempty"`
	Skips          []string `json:"skips,omitempty"`
	// ChannelEdges stand in for Replaces and Skips in some channels.
	ChannelEdges map[string]bundleformat.Edges `json:"channelEdges,omitempty"`
}

type index struct {
	Bundles  []storedBundle  `json:"bundles"`
	Packages []storedPackage `json:"packages,omitempty"`
	Findings []Finding       `json:"findings,omitempty"`
}

type storedBundle struct {
	*Bundle
	Sum       string     `json:"digest"`
	Header    span       `json:"header"`
	Objects   []span     `json:"objects"`
	Placement *placement `json:"placement,omitempty"`
}

type storedPackage struct {
	Name           string    `json:"name"`
	DefaultChannel string    `json:"defaultChannel"`
	Channels       []Channel `json:"channels"`
	// Bundles are positions in index.Bundles.
	Bundles []int `json:"bundles"`
}

// Open checks a whole compiled file and reads its index. The artifact keeps reading from file.
func Open(file io.ReaderAt, size int64) (*Artifact, error) {
	var trailer [trailerSize]byte
	if _, err := file.ReadAt(trailer[:], size-trailerSize); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	sum := crc32.New(castagnoli)
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, size-4)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if sum.Sum32() != binary.BigEndian.Uint32(trailer[4:]) {
		return nil, ErrDamaged
	}
	length := int64(binary.BigEndian.Uint32(trailer[:4]))
	var stored index
	if err := json.NewDecoder(io.NewSectionReader(file, size-trailerSize-length, length)).Decode(&stored); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}

	artifact := &Artifact{findings: stored.Findings}
	for _, b := range stored.Bundles {
		b.digest, b.file, b.header, b.objects = b.Sum, file, b.Header, b.Objects
		if b.Placement != nil {
			artifact.loose = append(artifact.loose, looseBundle{*b.Placement, b.Bundle})
		}
	}
	for _, p := range stored.Packages {
		pkg := &Package{Name: p.Name, DefaultChannel: p.DefaultChannel, Channels: p.Channels}
		for _, i := range p.Bundles {
			pkg.Bundles = append(pkg.Bundles, stored.Bundles[i].Bundle)
		}
		pkg.seal()
		artifact.packages = append(artifact.packages, pkg)
	}
	return artifact, nil
}

// Findings returns the warnings from compiling.
func (a *Artifact) Findings() []Finding { return a.findings }

// artifactWriter lays out a compiled file.
type artifactWriter struct {
	index
	pieces  [][]byte
	size    int64
	written map[[sha256.Size]byte]span
}

func (w *artifactWriter) put(data []byte, sum [sha256.Size]byte) span {
	if known, ok := w.written[sum]; ok {
		return known
	}
	if w.written == nil {
		w.written = map[[sha256.Size]byte]span{}
	}
	w.written[sum] = span{w.size, len(data), crc32.Checksum(data, castagnoli)}
	w.pieces = append(w.pieces, data)
	w.size += int64(len(data))
	return w.written[sum]
}

func (w *artifactWriter) bytes() ([]byte, error) {
	encoded, err := json.Marshal(w.index)
	if err != nil {
		return nil, err
	}
	out := make([]byte, 0, int(w.size)+len(encoded)+trailerSize)
	for _, piece := range w.pieces {
		out = append(out, piece...)
	}
	out = binary.BigEndian.AppendUint32(append(out, encoded...), uint32(len(encoded)))
	return binary.BigEndian.AppendUint32(out, crc32.Checksum(out, castagnoli)), nil
}
