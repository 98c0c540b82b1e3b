package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"catalogsync/catalog"
)

// deprecationRisks follows the conditions that OLM sets, so it is silent about channels where the Subscription names none.
func (s *subscription) deprecationRisks(pkg *catalog.Package) []Risk {
	current := cmp.Or(s.status.InstalledCSV, s.spec.StartingCSV)
	if channels := candidateChannels(pkg, s.spec.Channel); current == "" && len(channels) > 0 {
		current = channels[0].Head().Name
	}
	var risks []Risk
	for _, d := range pkg.Deprecations {
		var code, subject, fix string
		switch {
		case d.Channel == "" && d.Bundle == "":
			code, subject, fix = "deprecated-package", "Package "+pkg.Name, "Plan a move to another operator."
		case d.Channel != "" && d.Channel == s.spec.Channel:
			code, subject, fix = "deprecated-channel", fmt.Sprintf("Channel %s of package %s", d.Channel, pkg.Name), channelFix(pkg)
		case d.Bundle != "" && d.Bundle == current && s.status.InstalledCSV != "":
			code, subject = "deprecated-bundle", fmt.Sprintf("The installed version, %s,", current)
			fix = "Upgrade from it: approve its InstallPlan, or choose a channel that leads on from it."
		case d.Bundle != "" && d.Bundle == current:
			code, subject = "deprecated-bundle", fmt.Sprintf("The version that it would install, %s,", current)
			fix = "Choose another with spec.startingCSV or spec.channel."
		default:
			continue
		}
		risks = append(risks, Risk{
			Code: code, Object: s.String(), Problem: subject + " is deprecated: " + strings.Join(strings.Fields(d.Message), " "),
			Consequence: "OLM still installs and runs it, but it may get no more fixes, and may leave the catalog.", Fix: fix,
		})
	}
	return risks
}

func channelFix(pkg *catalog.Package) string {
	others := slices.DeleteFunc(slices.Clone(pkg.Channels), func(channel catalog.Channel) bool {
		return slices.ContainsFunc(pkg.Deprecations, func(d catalog.Deprecation) bool { return d.Channel == channel.Name })
	})
	if len(others) == 0 {
		return "Every channel of the package is deprecated, so plan a move to another operator."
	}
	return "Set spec.channel to one that is not deprecated: " + channelNames(others) + "."
}
