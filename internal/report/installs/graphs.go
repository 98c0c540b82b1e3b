package installs

import (
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/history"
	"catalogsync/internal/lists"
	"catalogsync/internal/source"
	"catalogsync/internal/status"
)

// GraphsOf returns all that installs are judged by, for each catalog of a build. file is the config without the legacy objects.
func GraphsOf(b *build.Build, file *config.Config) []status.Graphs {
	all := []status.Graphs{}
	for _, served := range b.Catalogs {
		graphs := status.Graphs{
			Name: served.Name, Namespace: served.Namespace(file), Unannounced: source.Unannounced(file.Sources, served.Name),
			Repository: served.Config.Publish.Repository, Packages: []*catalog.Package{}, SkipRangesOnEntries: true, KeptOut: keptOutOf(served),
			OpenShiftVersion: served.Config.OpenShiftVersion,
		}
		for _, name := range served.Roots {
			// With the legacy API, a catalog can name a source that does not exist yet.
			doubts := status.Doubts{{Reason: status.NeverSynced, Missing: true}}
			if state := b.Source(name); state != nil {
				doubts = state.Doubts()
			}
			graphs.Doubts = append(graphs.Doubts, doubts...)
		}
		graphs.Synced = !graphs.Doubts.Has(status.NeverSynced, "") && !served.AwaitsMemory
		for _, member := range served.Packages() {
			graphs.Packages = append(graphs.Packages, member.Package)
		}
		all = append(all, graphs)
	}
	return all
}

// WithPast adds the packages and the catalogs that are gone. Otherwise what was installed from those would pass for somebody else's.
func WithPast(catalogs []status.Graphs, past history.State) []status.Graphs {
	for _, name := range past.Catalogs() {
		if in := lists.Ref(catalogs, func(c status.Graphs) bool { return c.Name == name }); in != nil {
			in.Dropped = lists.Filter(past.Served(name), func(pkg string) bool { return in.Package(pkg) == nil })
			continue
		}
		catalogs = append(catalogs, status.Graphs{
			Name: name, Removed: true, Unannounced: true, Synced: true, Packages: []*catalog.Package{}, KeptOut: &status.KeptOut{}, SkipRangesOnEntries: true,
		})
	}
	return catalogs
}

func keptOutOf(served *build.Catalog) *status.KeptOut {
	keptOut := &status.KeptOut{Blocks: served.Blocks(), Absences: map[string][]catalog.Absence{}}
	for rest := served.Curation.Absences; len(rest) > 0; {
		absences := rest.Of(rest[0].Package)
		keptOut.Absences[rest[0].Package], rest = absences, rest[len(absences):]
	}
	if slices.ContainsFunc(keptOut.Blocks, func(block catalog.Block) bool { return len(block.NotFor) > 0 }) {
		keptOut.Sources = map[string]string{}
		for pkg, absences := range keptOut.Absences {
			keptOut.Sources[pkg] = absences[0].Source
		}
		for _, member := range served.Packages() {
			keptOut.Sources[member.Name] = member.Source
		}
	}
	return keptOut
}
