package publish

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/curate"
	"catalogsync/internal/fbc"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/output"
	"catalogsync/internal/source/image"
)

// labelsOf returns what a catalog image says of where it came from. A label that it is not to have is empty.
func labelsOf(content *output.Content) map[string]string {
	return map[string]string{fbc.BlocksLabel: encodeList(blocksToPassOn(content)), fbc.SourcesLabel: encodeList(content.Sources)}
}

func encodeList[T any](list []T) string {
	if len(list) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(list) // These types cannot make encoding fail.
	return string(encoded)
}

// blocksToPassOn leaves out a block that came with one source and names what the catalog serves from another.
// A follower sees one source, and would apply it to all.
func blocksToPassOn(content *output.Content) []catalog.Block {
	var blocks []catalog.Block
	for _, block := range content.Evidence.Blocks {
		others := block.NotFor
		block.NotFor = nil
		isContradicted := len(others) > 0 && slices.ContainsFunc(content.Curated().Packages(), func(member catalog.Member) bool {
			bearing := curate.BlocksOn([]catalog.Block{block}, member.Source, member.Name)
			return len(bearing) > 0 && slices.Contains(others, member.Source) && curate.WithoutBlocked(member.Package, bearing) != member.Package
		})
		if !isContradicted {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// readSourcesLabel returns "" for an image that has none, or whose config the registry has lost.
func (p *publisher) readSourcesLabel(ctx context.Context, manifest ociclient.Manifest) (string, error) {
	labels, err := image.Repository{Client: p.client, Name: p.repository, Limits: limit.Default()}.Labels(ctx, manifest.Config)
	if errors.Is(err, ociclient.ErrMissing) {
		return "", nil
	}
	return labels[fbc.SourcesLabel], err
}
