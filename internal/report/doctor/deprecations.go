package doctor

import (
	"fmt"
	"slices"
	"strings"

	"catalogsync/catalog"
)

// deprecationRisks follows the conditions that OLM sets, so it is silent about channels where the operator names none.
func (op *operator) deprecationRisks() []Risk {
	pkg, current := op.pkg, op.Bundle
	if pkg == nil {
		return nil
	} else if current == "" && op.coming != nil {
		current = op.coming.Name
	}
	var risks []Risk
	for _, d := range pkg.Deprecations {
		var code, subject, fix string
		switch {
		case d.Channel == "" && d.Bundle == "":
			code, subject, fix = "deprecated-package", "Package "+pkg.Name, "Plan a move to another operator."
		case d.Channel != "" && slices.Contains(op.Channels, d.Channel):
			code, subject, fix = "deprecated-channel", fmt.Sprintf("Channel %s of package %s", d.Channel, pkg.Name), op.channelFix()
		case d.Bundle != "" && d.Bundle == current && op.isInstalled():
			code, subject = "deprecated-bundle", fmt.Sprintf("The installed version, %s,", current)
			fix = "Allow the upgrade from it, or choose a channel that leads on from it."
		case d.Bundle != "" && d.Bundle == current:
			code, subject = "deprecated-bundle", fmt.Sprintf("The version that it would install, %s,", current)
			fix = "Ask for another version or another channel."
		default:
			continue
		}
		risks = append(risks, Risk{
			Code: code, Object: op.object.String(), Problem: subject + " is deprecated: " + strings.Join(strings.Fields(d.Message), " "),
			Consequence: "OLM still installs and runs it, but it may get no more fixes, and may leave the catalog.", Fix: fix,
		})
	}
	return risks
}

func (op *operator) channelFix() string {
	pkg := op.pkg
	others := slices.DeleteFunc(slices.Clone(pkg.Channels), func(channel catalog.Channel) bool {
		return slices.ContainsFunc(pkg.Deprecations, func(d catalog.Deprecation) bool { return d.Channel == channel.Name })
	})
	if len(others) == 0 {
		return "Every channel of the package is deprecated, so plan a move to another operator."
	}
	return "Set " + op.channelField() + " to one that is not deprecated: " + channelNames(others) + "."
}
