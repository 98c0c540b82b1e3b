package catalog

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"catalogsync/internal/finding"
	"catalogsync/internal/lists"
)

// usualChannel is where opm puts a bundle that names no channel.
const usualChannel = "stable"

// channelForTheUnplaced returns the channel for bundles that name none: the package's default, or else the usual one.
func channelForTheUnplaced(ascending []candidate) string {
	named := sets.New[string]()
	for _, c := range ascending {
		named.Insert(c.placement.Channels...)
	}
	for _, c := range slices.Backward(ascending) {
		if channel := c.placement.DefaultChannel; channel != "" && (named.Has(channel) || len(c.placement.Channels) == 0) {
			return channel
		}
	}
	if len(named) == 1 {
		return named.UnsortedList()[0]
	}
	return usualChannel
}

// chooseDefault returns the served channel that the newest bundle names as the default. If no bundle names one, it
// is the channel with the newest head. There is a finding whenever that is a choice, or is not what the authors last said.
func chooseDefault(draft Package, ascending []candidate, byHead func(a, b Channel) int) (string, []Finding) {
	var overruled *candidate
	chosen := ""
	for i, c := range slices.Backward(ascending) {
		if name := c.placement.DefaultChannel; draft.Channel(name) != nil {
			chosen = name
			break
		} else if name != "" && overruled == nil {
			overruled = &ascending[i]
		}
	}
	guessed := chosen == "" && len(draft.Channels) > 1
	if chosen == "" {
		chosen = slices.MaxFunc(draft.Channels, func(a, b Channel) int {
			return cmp.Or(byHead(a, b), lists.TrueFirst(b.Name == usualChannel, a.Name == usualChannel))
		}).Name
	}
	switch {
	case overruled != nil:
		return chosen, []Finding{overruled.findingf(finding.WrongDefaultChannel,
			"metadata/annotations.yaml names %q as the default channel, and no served bundle is in it, so the default of package %s is %q",
			overruled.placement.DefaultChannel, draft.Name, chosen)}
	case guessed:
		return chosen, []Finding{ascending[len(ascending)-1].findingf(finding.WrongDefaultChannel,
			"no served bundle of package %s names a default channel in metadata/annotations.yaml, so it is %q, which has the newest head", draft.Name, chosen)}
	}
	return chosen, nil
}
