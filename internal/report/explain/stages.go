package explain

import (
	"fmt"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/curate"
	"catalogsync/internal/finding"
)

// RefusedBy returns the catalog whose `packages` keeps a source's package from reaching c. That is c, an earlier stage, or nil if there is a way through.
func RefusedBy(find func(name string) *build.Catalog, c *build.Catalog, source, pkg, repository string) *build.Catalog {
	if !c.Derived || c.Curation.SourceOf(pkg) == source {
		return nil
	}
	if !curate.Chooses(c.Config, pkg, repository) {
		return c
	}
	var refusing *build.Catalog
	for _, name := range c.Config.Sources {
		from := find(name)
		if from == nil || !slices.Contains(from.Roots, source) {
			continue
		}
		refusing = RefusedBy(find, from, source, pkg, repository)
		if refusing == nil {
			return nil
		}
	}
	return refusing
}

// notChosen returns the absence of a source's package that some `packages` keeps from the catalog, or nil.
func (in inquiry) notChosen(source, repository string) []catalog.Absence {
	refusing := RefusedBy(in.build.Catalog, in.Catalog, source, in.pkg, repository)
	if refusing == nil {
		return nil
	}
	return []catalog.Absence{in.inStage(refusing, curate.NotChosen(refusing.Config, source, in.pkg))}
}

// notTaken says why no stage passes on what a source offers and `packages` chooses.
func (in inquiry) notTaken(source string) (causes []catalog.Absence) {
	for _, cfg := range in.build.Config.Stages(in.Name) {
		stage := in.build.Catalog(cfg.Name)
		for _, clash := range stage.Curation.Clashes.Of(in.pkg) {
			if clash.Source == source {
				causes = append(causes, in.inStage(stage, clash))
			}
		}
		if source == in.chosen && slices.Contains(stage.Curation.Held, in.pkg) {
			held := absencef(catalog.OtherFinding, source, "catalog %s serves the package as it was, since its removal is held", stage.Name)
			held.Code = finding.RemovalsHeld
			causes = append(causes, in.inStage(stage, held))
		}
	}
	return causes
}

// withBlock puts a block before the removal of a version, since the block is why no stage retains it.
func (in inquiry) withBlock(removal []catalog.Absence, source string) []catalog.Absence {
	if len(removal) == 0 || in.installed.Version == "" {
		return removal
	}
	block := curate.BlockOf(curate.BlocksOn(in.Blocks(), source, in.pkg), in.installed.Version)
	if block == nil {
		return removal
	}
	cause := absencef(curate.Blocked, source, "rules[%d].block has %q", block.Rule, block.Versions)
	cause.Rule = fmt.Sprintf("rules[%d].block", block.Rule)
	if block.Catalog != in.Name {
		cause = cause.InStage(block.Catalog)
	}
	return slices.Insert(removal, 0, cause)
}

// inStage marks an absence as that of an earlier stage, if it is one.
func (in inquiry) inStage(stage *build.Catalog, absence catalog.Absence) catalog.Absence {
	if stage == in.Catalog {
		return absence
	}
	return absence.InStage(stage.Name)
}

// lastStageWith returns the catalog that a bundle has got as far as, since its age there is the one that counts.
func (in inquiry) lastStageWith(bundle *catalog.Bundle) *build.Catalog {
	for _, absence := range in.Curation.Absences.Of(in.pkg) {
		if absence.Bundle == bundle.Name && absence.Catalog != "" {
			return in.build.Catalog(absence.Catalog)
		}
	}
	return in.Catalog
}
