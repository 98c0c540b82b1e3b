package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/status"
)

const blocksNamespace = "OLM cannot resolve it, which stops every install and upgrade in its namespace."

// resolve follows OLM's resolver. It returns the bundles that the Subscription has or will get, on its way to the head.
func (s *subscription) resolve(served *status.Graphs, installedVersion string) ([]*catalog.Bundle, []Risk) {
	risk := func(code, problem, consequence, fix string) []Risk {
		return []Risk{{Code: code, Object: s.String(), Problem: problem, Consequence: consequence, Fix: fix}}
	}
	if served.Unannounced {
		return nil, risk("package-gone", fmt.Sprintf("Source %s has announce: false, so it has no CatalogSource.", served.Name),
			"OLM cannot resolve it, so it gets no upgrades.", "Set spec.source to a catalog that is derived from that source.")
	}
	pkg := s.packageIn(served)
	if pkg == nil {
		fix := "Restore the package, name another source, or delete the Subscription, which leaves the operator running. The status pages' search shows if it was removed or rejected."
		if doubt, missing := served.Doubts.Missing(); missing {
			fix = fmt.Sprintf("Mend the catalog's source first, since the package may only have failed to arrive: %s.", doubt)
		}
		return nil, risk("package-gone", fmt.Sprintf("Catalog %s has no package %s.", served.Name, s.spec.Package), blocksNamespace, fix)
	}
	channels := candidateChannels(pkg, s.spec.Channel)
	if len(channels) == 0 {
		return nil, risk("channel-gone", fmt.Sprintf("Package %s has no channel %s.", pkg.Name, s.spec.Channel), blocksNamespace,
			"Set spec.channel to one that it has: "+channelNames(pkg.Channels)+".")
	}
	head := channels[0].Head().Name

	// OLM heeds startingCSV only until something is installed.
	if s.status.InstalledCSV == "" && s.spec.StartingCSV != "" {
		channels = slices.DeleteFunc(channels, func(c catalog.Channel) bool { return c.Entry(s.spec.StartingCSV) == nil })
		if len(channels) == 0 {
			return nil, risk("starting-csv-gone", fmt.Sprintf("startingCSV %s is not in %s.", s.spec.StartingCSV, s.describeChannel()), blocksNamespace,
				fmt.Sprintf("Name a CSV that is there, or remove spec.startingCSV to start at the head, %s.", head))
		}
	}
	start := cmp.Or(s.status.InstalledCSV, s.spec.StartingCSV, head)
	for _, channel := range channels {
		if path, stuck := upgradePath(pkg, channel, start, installedVersion); stuck == "" {
			return path, nil
		}
	}
	fix := fmt.Sprintf("Publish a version that covers %s in replaces, skips or olm.skipRange, or delete the Subscription and the CSV and subscribe again.",
		start)
	others := slices.DeleteFunc(slices.Clone(pkg.Channels), func(c catalog.Channel) bool {
		_, stuck := upgradePath(pkg, c, start, installedVersion)
		return stuck != ""
	})
	if len(others) > 0 {
		fix = "Set spec.channel to one that leads on from it: " + channelNames(others) + "."
	}
	path, stuck := upgradePath(pkg, channels[0], start, installedVersion)
	return path, risk("no-upgrade-path", fmt.Sprintf("In %s, nothing leads from %s to the head, %s: %s.", s.describeChannel(), start, head, stuck),
		"The operator stays where it is and gets no updates, and OLM reports no error.", fix)
}

// packageIn returns nil if the catalog lacks the Subscription's package.
func (s *subscription) packageIn(served *status.Graphs) *catalog.Package {
	if i := slices.IndexFunc(served.Packages, func(p *catalog.Package) bool { return p.Name == s.spec.Package }); i >= 0 {
		return served.Packages[i]
	}
	return nil
}

func (s *subscription) describeChannel() string {
	if s.spec.Channel == "" {
		return "any channel of package " + s.spec.Package
	}
	return fmt.Sprintf("channel %s of package %s", s.spec.Channel, s.spec.Package)
}

// candidateChannels gives a Subscription that names no channel all of them, the default first, as OLM does.
func candidateChannels(pkg *catalog.Package, name string) []catalog.Channel {
	var channels []catalog.Channel
	for _, channel := range pkg.Channels {
		switch {
		case name != "" && channel.Name != name:
		case channel.Name == pkg.DefaultChannel:
			channels = slices.Insert(channels, 0, channel)
		default:
			channels = append(channels, channel)
		}
	}
	return channels
}

func channelNames(channels []catalog.Channel) string {
	var names []string
	for _, channel := range channels {
		names = append(names, channel.Name)
	}
	return strings.Join(names, ", ")
}

// upgradePath returns the bundles that OLM v0 goes through from a CSV and, unless they end at the head, why it is stuck.
// The version is the one in the cluster, or empty if the input does not have that CSV.
func upgradePath(pkg *catalog.Package, channel catalog.Channel, csv, version string) (path []*catalog.Bundle, stuck string) {
	if bundle := pkg.Bundle(csv); bundle != nil {
		path = append(path, bundle)
	}
	installed := explain.Installed(pkg, csv)
	installed.Version = cmp.Or(version, installed.Version)
	upgrade := explain.UpgradesIn(channel.Graph(), installed)[graph.V0]
	for _, step := range upgrade.Steps {
		path = append(path, pkg.Bundle(step.Bundle))
	}
	return path, upgrade.Stuck
}
