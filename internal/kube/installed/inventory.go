package installed

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"catalogsync/internal/cluster"
	"catalogsync/internal/graph"
	"catalogsync/internal/report/installs"
	"catalogsync/internal/status"
)

// inventory has a cluster's installs and their verdicts. A change marks the verdicts that it affects, and judgeOutdated renews those.
type inventory struct {
	entries map[key]*entry
	// images are those of the CatalogSources.
	images          map[types.NamespacedName]string
	clusterCatalogs map[string]*cluster.ClusterCatalog

	graphs []status.Graphs
	judge  *installs.Judge

	outdated    map[key]bool
	allOutdated bool
	// unread has the Subscriptions to our catalogs whose CSV has not been read.
	unread map[key]bool
	// sorted is the result of verdicts, or nil after a change.
	sorted []installs.Verdict
}

type key struct {
	kind string
	types.NamespacedName
}

// entry is a Subscription or a ClusterExtension that has something installed.
type entry struct {
	// install has only what the object itself says. An extension is kept too, for its selector.
	install   cluster.Install
	extension *cluster.Extension
	// csv is a guess until isRead is set.
	csv     csvFacts
	isRead  bool
	verdict installs.Verdict
}

// csvFacts is what an install takes from its CSV. It is empty for one that is gone.
type csvFacts struct {
	version, release string
	leaving          graph.Node
}

func newInventory() *inventory {
	return &inventory{
		entries: map[key]*entry{}, images: map[types.NamespacedName]string{}, clusterCatalogs: map[string]*cluster.ClusterCatalog{},
		judge: installs.NewJudge(nil), outdated: map[key]bool{}, unread: map[key]bool{},
	}
}

// put keeps the little that is needed of an object.
func (v *inventory) put(o cluster.Object) {
	name := types.NamespacedName{Namespace: o.Namespace, Name: o.Name}
	switch o.Kind {
	case cluster.SubscriptionKind:
		s := cluster.SubscriptionOf(o)
		v.putEntry(key{o.Kind, name}, &entry{install: s.Install(nil)}, s.Malformed)
	case cluster.ExtensionKind:
		e := cluster.ExtensionOf(o)
		e.Manifest, e.Metadata = nil, cluster.Metadata{}
		v.putEntry(key{o.Kind, name}, &entry{install: e.Install(nil), extension: e}, e.Malformed)
	case cluster.CatalogSourceKind:
		var source cluster.CatalogSource
		_ = o.Decode(&source) // One that is malformed has no image.
		image, isKnown := v.images[name]
		v.allOutdated = v.allOutdated || !isKnown || image != source.Spec.Image
		v.images[name] = source.Spec.Image
	case cluster.ClusterCatalogKind:
		c := cluster.ClusterCatalogOf(o)
		c.Manifest, c.Metadata.Annotations = nil, nil
		v.allOutdated = v.allOutdated || !reflect.DeepEqual(v.clusterCatalogs[o.Name], c)
		v.clusterCatalogs[o.Name] = c
	}
}

func (v *inventory) putEntry(k key, next *entry, malformed error) {
	if malformed != nil || next.install.Bundle == "" {
		v.delete(k)
		return
	}
	if previous := v.entries[k]; previous != nil && previous.install.Bundle == next.install.Bundle {
		next.csv, next.isRead = previous.csv, previous.isRead
	} else if previous != nil && next.extension == nil {
		// An upgrade counts as unfinished until the new CSV says otherwise, so that an alert does not end for a moment.
		next.csv.leaving = graph.Node{Name: previous.install.Bundle, Version: previous.csv.version, Release: previous.csv.release}
	}
	v.entries[k], v.outdated[k] = next, true
}

func (v *inventory) delete(k key) {
	switch k.kind {
	case cluster.CatalogSourceKind:
		v.allOutdated = true
		delete(v.images, k.NamespacedName)
	case cluster.ClusterCatalogKind:
		v.allOutdated = true
		delete(v.clusterCatalogs, k.Name)
	default:
		delete(v.entries, k)
		delete(v.outdated, k)
		delete(v.unread, k)
		v.sorted = nil
	}
}

// nextUnread returns a Subscription whose CSV is wanted, with the name of that CSV.
func (v *inventory) nextUnread() (k key, csv string, found bool) {
	for k := range v.unread {
		return k, v.entries[k].install.Bundle, true
	}
	v.unread = map[key]bool{} // See judgeOutdated.
	return key{}, "", false
}

// setCSV does nothing if the Subscription has moved on to another CSV meanwhile.
func (v *inventory) setCSV(k key, name string, csv csvFacts) {
	if e := v.entries[k]; e != nil && e.install.Bundle == name {
		e.csv, e.isRead, v.outdated[k] = csv, true, true
	}
}

// doubtUpgrades has the CSV of each unfinished upgrade read again, since its Subscription may not change when the upgrade ends.
func (v *inventory) doubtUpgrades() {
	for k, e := range v.entries {
		if e.isRead && e.csv.leaving.Name != "" {
			e.isRead, v.outdated[k] = false, true
		}
	}
}

// setCatalogs marks the installs of those packages that differ.
func (v *inventory) setCatalogs(graphs []status.Graphs) {
	previous := v.graphs
	v.graphs, v.judge = graphs, installs.NewJudge(graphs)
	if !slices.EqualFunc(previous, graphs, isSameButForPackages) {
		v.allOutdated = true
		return
	}
	for k, e := range v.entries {
		if !slices.EqualFunc(previous, graphs, func(a, b status.Graphs) bool { return isSameFor(e.install.Package, a, b) }) {
			v.outdated[k] = true
		}
	}
}

func isSameButForPackages(a, b status.Graphs) bool {
	a.Packages, a.Dropped, a.KeptOut = nil, nil, &status.KeptOut{Blocks: a.KeptOut.Blocks}
	b.Packages, b.Dropped, b.KeptOut = nil, nil, &status.KeptOut{Blocks: b.KeptOut.Blocks}
	return reflect.DeepEqual(a, b)
}

func isSameFor(pkg string, a, b status.Graphs) bool {
	return digestOf(pkg, a) == digestOf(pkg, b) && a.KeptOut.Sources[pkg] == b.KeptOut.Sources[pkg] &&
		reflect.DeepEqual(a.KeptOut.Absences[pkg], b.KeptOut.Absences[pkg]) && slices.Contains(a.Dropped, pkg) == slices.Contains(b.Dropped, pkg)
}

func digestOf(name string, in status.Graphs) string {
	if pkg := in.Package(name); pkg != nil {
		return pkg.Digest()
	}
	return ""
}

func (v *inventory) judgeOutdated() {
	if v.allOutdated {
		for k := range v.entries {
			v.outdated[k] = true
		}
		v.allOutdated = false
	}
	if len(v.outdated) == 0 {
		return
	}
	for k := range v.outdated {
		e := v.entries[k]
		e.verdict = v.judge.Judge(v.installOf(e))
		if e.verdict.Catalog != "" && e.extension == nil && !e.isRead {
			v.unread[k] = true
		} else {
			delete(v.unread, k)
		}
	}
	// A map that was once large stays slow to range over, even when it is cleared.
	v.outdated, v.sorted = map[key]bool{}, nil
}

// installOf adds what other objects say of an install.
func (v *inventory) installOf(e *entry) cluster.Install {
	if e.extension != nil {
		byName := func(a, b *cluster.ClusterCatalog) int { return strings.Compare(a.Name, b.Name) }
		return e.extension.Install(slices.SortedFunc(maps.Values(v.clusterCatalogs), byName))
	}
	install := e.install
	image, exists := v.images[types.NamespacedName{Namespace: install.SourceNamespace, Name: install.Source}]
	install.SourceImage, install.SourceIsMissing = image, !exists
	install.Version, install.Release, install.Leaving = e.csv.version, e.csv.release, e.csv.leaving
	return install
}

// verdicts returns those of the installs from our catalogs.
func (v *inventory) verdicts() []installs.Verdict {
	v.judgeOutdated()
	if v.sorted != nil {
		return v.sorted
	}
	v.sorted = []installs.Verdict{}
	for _, e := range v.entries {
		if e.verdict.Catalog != "" {
			v.sorted = append(v.sorted, e.verdict)
		}
	}
	slices.SortFunc(v.sorted, func(a, b installs.Verdict) int {
		return cmp.Or(cmp.Compare(a.Catalog, b.Catalog), cmp.Compare(a.Package, b.Package),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return v.sorted
}
