package upgrade

import (
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
)

// lineage is the forms that one package has in several catalogs, or at several times.
type lineage struct {
	// served may be nil. It is also the first of forms.
	served   *catalog.Package
	forms    []*catalog.Package
	sequence *graph.Sequence
}

// lineageOf takes first the form that clusters are served. Any may be nil.
func lineageOf(forms ...*catalog.Package) lineage {
	l := lineage{served: forms[0]}
	var channels []*graph.Channel
	for _, pkg := range forms {
		if pkg == nil || slices.Contains(l.forms, pkg) {
			continue
		}
		l.forms = append(l.forms, pkg)
		for _, channel := range pkg.Channels {
			channels = append(channels, channel.Graph())
		}
	}
	l.sequence = graph.SequenceOfChannels(channels...)
	return l
}

// before returns the bundle that a cluster would upgrade from, or nil if none is older.
// That is the nearest below it, and if possible one in the same channel, one that is served, and one in the default channel.
func (l lineage) before(bundle *catalog.Bundle) (best *catalog.Bundle) {
	const inDefault, isServed, inSameChannel = 1, 2, 4
	ownChannels := map[string]bool{}
	for _, pkg := range l.forms {
		for _, channel := range pkg.Channels {
			ownChannels[channel.Name] = ownChannels[channel.Name] || channel.Entry(bundle.Name) != nil
		}
	}
	bestFit := -1
	for _, pkg := range l.forms {
		for _, channel := range pkg.Channels {
			fit := 0
			if pkg == l.served {
				fit += isServed
			}
			if ownChannels[channel.Name] {
				fit += inSameChannel
				if channel.Name == pkg.DefaultChannel {
					fit += inDefault
				}
			}
			for _, entry := range channel.Entries {
				if fit >= bestFit && l.isOlder(entry.Bundle, bundle) && (fit > bestFit || l.isOlder(best, entry.Bundle)) {
					best, bestFit = entry.Bundle, fit
				}
			}
		}
	}
	return best
}

func (l lineage) isOlder(a, b *catalog.Bundle) bool {
	return l.sequence.Compare(a.Node(), b.Node()) < 0
}
