package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/proto"

	"catalogsync/internal/artifact"
)

// Portable is some bundles of a package with all their content, for another store. There they are served byte for byte as here,
// which a trip through FBC would not ensure. Other releases read its JSON.
type Portable struct {
	Bundles  []portableBundle  `json:"bundles"`
	Authored *portableAuthored `json:"authored,omitempty"`
}

// portableBundle and portableAuthored have the bytes of each piece in that piece's place.
type portableBundle struct {
	artifact.Bundle
	Header    []byte   `json:"header"`
	Manifests [][]byte `json:"objects,omitempty"`
	Trimmed   [][]byte `json:"trimmed,omitempty"`
	Blob      []byte   `json:"blob,omitempty"`
}

type portableAuthored struct {
	artifact.Blobs
	Piece []byte `json:"piece"`
}

// Portable reads some of the package's bundles, which must have the images that they were compiled with.
func (p *Package) Portable(bundles []*Bundle) (*Portable, error) {
	var failures error
	read := func(from artifact.Reader, pieces ...artifact.Piece) (all [][]byte) {
		for _, piece := range pieces {
			data, err := piece.Append(nil, from)
			all, failures = append(all, data), errors.Join(failures, err)
		}
		return all
	}
	portable := new(Portable)
	if p.authored != nil {
		portable.Authored = &portableAuthored{p.authored.Blobs, read(p.authored.pieces, p.authored.Piece)[0]}
	}
	for _, b := range bundles {
		packed := portableBundle{
			Bundle: artifact.Bundle{
				Name: b.Name, Version: b.Version, Release: b.Release, DisplayName: b.DisplayName, Summary: b.Summary, SkipRange: b.SkipRange,
				Image: b.Image, ServiceAccounts: b.ServiceAccounts, RefusedByOLMv1: b.RefusedByOLMv1, Needs: b.needs,
				Digest: b.digest, ContentID: b.contentID, Recalled: b.isRecalled, Provides: b.Provides,
			},
			Header: read(b.pieces, b.message.Header)[0], Manifests: read(b.pieces, b.message.Manifests...), Trimmed: read(b.pieces, b.message.Trimmed...),
		}
		if b.blob != nil {
			packed.Blob = read(b.pieces, *b.blob)[0]
		}
		portable.Bundles = append(portable.Bundles, packed)
	}
	return portable, failures
}

// Draft checks the bundles, and returns them as an artifact. Its package has a channel for each bundle, since the real graph is kept elsewhere.
func (p *Portable) Draft(name string) (*artifact.Draft, error) {
	draft, pkg := new(artifact.Draft), artifact.Package{Name: name}
	add := func(contents ...[]byte) (pieces []artifact.Piece) {
		for _, data := range contents {
			pieces = append(pieces, draft.Add(artifact.NewContent(data)))
		}
		return pieces
	}
	if p.Authored != nil {
		pkg.Authored = new(p.Authored.Blobs)
		pkg.Authored.Piece = add(p.Authored.Piece)[0]
	}
	for i, packed := range p.Bundles {
		bundle := packed.Bundle
		bundle.Placement = nil
		bundle.Message = artifact.Message{Header: add(packed.Header)[0], Manifests: add(packed.Manifests...), Trimmed: add(packed.Trimmed...)}
		if packed.Blob != nil {
			bundle.Blob = &add(packed.Blob)[0]
		}
		if !packed.isWellFormed() || bundle.Size(true) > artifact.MaxMessage {
			return nil, fmt.Errorf("bundle %.253q is malformed or too large", bundle.Name)
		}
		draft.Bundles, pkg.Bundles = append(draft.Bundles, bundle), append(pkg.Bundles, i)
		pkg.Channels = append(pkg.Channels, artifact.Channel{Name: bundle.Name, Entries: []artifact.Entry{{Name: bundle.Name}}})
		pkg.DefaultChannel = bundle.Name
	}
	draft.Packages = []artifact.Package{pkg}
	return draft, nil
}

func (b portableBundle) isWellFormed() bool {
	isBroken := func(data []byte) bool { return !json.Valid(data) }
	return (b.Image != "" || len(b.Manifests) > 0) && proto.Unmarshal(b.Header, new(api.Bundle)) == nil &&
		!slices.ContainsFunc(slices.Concat(b.Manifests, b.Trimmed), isBroken) && (b.Blob == nil || !isBroken(b.Blob))
}
