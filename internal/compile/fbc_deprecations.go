package compile

import (
	"cmp"

	"catalogsync/internal/artifact"
	"catalogsync/internal/fbc"
	"catalogsync/internal/finding"
)

// addDeprecations leaves out an entry that today's opm refuses. An opm from before deprecations serves its package all the same.
func (c *compiler) addDeprecations(pkg *artifact.Package, blobs []fbcBlob) {
	held := map[fbc.Reference]bool{{Schema: fbc.SchemaPackage}: true}
	for _, channel := range pkg.Channels {
		held[fbc.Reference{Schema: fbc.SchemaChannel, Name: channel.Name}] = true
	}
	for _, bundle := range c.draft.Bundles {
		held[fbc.Reference{Schema: fbc.SchemaBundle, Name: bundle.Name}] = true
	}
	seen := map[fbc.Reference]bool{}
	for position, blob := range blobs {
		var deprecations fbc.Deprecations
		if !c.decodeBlob(blob, &deprecations) {
			return
		}
		if position > 0 {
			c.AddAbout(blob.subject(), finding.AmbiguousValue, "%s is also in %s, which opm refuses; the entries of both are served", blob, blobs[0].file)
		}
		for i, entry := range deprecations.Entries {
			if flaw := flawOfDeprecation(entry, held, seen); flaw != "" {
				c.AddAbout(blob.subject(), finding.InvalidProperties, "%s: entries[%d] %s, so it is left out", blob, i, flaw)
				continue
			}
			seen[entry.Reference] = true
			pkg.Deprecations = append(pkg.Deprecations, storedDeprecation(entry))
		}
	}
}

func flawOfDeprecation(entry fbc.Deprecation, held, seen map[fbc.Reference]bool) string {
	switch about := entry.Reference; {
	case about.Schema == fbc.SchemaPackage && about.Name != "":
		return "has a name in its reference, which one about the whole package must not"
	case !held[about]:
		return "refers to " + cmp.Or(fbc.Head{Schema: about.Schema, Name: about.Name}.String(), "nothing") + ", which the package does not have"
	case seen[about]:
		return "has the same reference as an earlier one"
	case entry.Message == "":
		return "has no message"
	}
	return ""
}

func storedDeprecation(entry fbc.Deprecation) artifact.Deprecation {
	if entry.Reference.Schema == fbc.SchemaChannel {
		return artifact.Deprecation{Channel: entry.Reference.Name, Message: entry.Message}
	}
	return artifact.Deprecation{Bundle: entry.Reference.Name, Message: entry.Message}
}
