package filebased

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/Masterminds/semver/v3"

	model "catalogsync/catalog"
	"catalogsync/internal/limit"
	"catalogsync/internal/redact"
)

const (
	// A config file, which is where blocks are written, has a quarter of this by default.
	maxBlocksLabel limit.Bytes = 4 << 20
	// Each package is held against every entry.
	maxBlockEntries = 10000
	maxBlockText    = 512
)

// parseBlocks reads the label in which a published catalog lists its blocks.
func parseBlocks(label string) ([]model.Block, error) {
	if label == "" {
		return nil, nil
	} else if limit.Bytes(len(label)) > maxBlocksLabel {
		return nil, fmt.Errorf("it is larger than %s", maxBlocksLabel)
	}
	var blocks []model.Block
	if err := json.Unmarshal([]byte(label), &blocks); err != nil {
		return nil, err
	}
	entries := 0
	for i, block := range blocks {
		blocks[i].NotFor = nil
		entries += len(block.Versions) + len(block.InChannels)
		if entries > maxBlockEntries {
			return nil, fmt.Errorf("it has more than %d versions and channels", maxBlockEntries)
		} else if err := checkBlock(block); err != nil {
			return nil, fmt.Errorf("block %d: %w", i, err)
		}
	}
	return blocks, nil
}

func checkBlock(block model.Block) error {
	globs := append([]string{block.Package}, block.InChannels...)
	isUnfit := func(text string) bool { return text == "" || len(text) > maxBlockText }
	if len(block.Versions) == 0 || slices.ContainsFunc(slices.Concat(globs, block.Versions, []string{block.Catalog}), isUnfit) {
		return fmt.Errorf("it needs a catalog, a package and versions, of 1 to %d bytes each", maxBlockText)
	} else if redact.Line(block.Catalog) != block.Catalog {
		return errors.New("the name of its catalog is not printable")
	}
	for _, glob := range globs {
		if _, err := path.Match(glob, ""); err != nil {
			return fmt.Errorf("%q: %w", glob, err)
		}
	}
	for _, versions := range block.Versions {
		if _, err := semver.NewConstraint(versions); err != nil {
			return fmt.Errorf("%q is no version or range", versions)
		}
	}
	return nil
}
