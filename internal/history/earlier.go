package history

import (
	"encoding/json"

	"catalogsync/catalog"
)

// This file tells of a catalog as it was served, to a process that does not have the config which it was served under.

// Outline returns a package with placeholders for its bundles, or nil if the catalog does not have it.
func (h *History) Outline(state State, name, pkg string) *catalog.Package {
	served, found := state.catalogs[name].packages[pkg]
	if !found {
		return nil
	}
	served.Artifacts = nil
	return h.restore(served)
}

// Blocks returns those in the rules of a catalog and of its earlier stages.
func (s State) Blocks(name string) (blocks []catalog.Block) {
	stages, isListed := []string{name}, map[string]bool{name: true}
	for ; len(stages) > 0; stages = stages[1:] {
		settings, _ := s.Settings(stages[0])
		for i, rule := range settings.Rules {
			var keys Settings
			_ = json.Unmarshal([]byte(rule.Value), &keys.Values) // A rule that is unreadable blocks nothing.
			if versions := keys.Names("block"); len(versions) > 0 {
				block := catalog.Block{Catalog: stages[0], Rule: i, Package: rule.Package, InChannels: keys.Names("inChannels"), Versions: versions}
				blocks = append(blocks, block)
			}
		}
		for _, from := range settings.Names("sources") {
			if !isListed[from] {
				stages, isListed[from] = append(stages, from), true
			}
		}
	}
	return blocks
}
