package history

import (
	"catalogsync/internal/build"
	"catalogsync/internal/diff"
)

// addSigners notes who had signed each bundle when it came. That stays on record after the key is withdrawn.
func addSigners(changes []diff.Package, b *build.Build, c *build.Catalog) {
	for _, change := range changes {
		member, isServed := c.Curation.Snapshot.Package(change.Name)
		source := b.Source(member.Source)
		if !isServed || source == nil || source.Keys == nil {
			continue
		}
		for i, changed := range change.Bundles {
			if bundle := member.Bundle(changed.Name); bundle != nil {
				change.Bundles[i].Signers = source.SignersOf(change.Name, bundle)
			}
		}
	}
}
