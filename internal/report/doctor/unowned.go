package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"catalogsync/internal/cluster"
)

// examineUnowned names the CSVs that are in a cluster and belong to no Subscription.
func (x *examination) examineUnowned() {
	for _, c := range x.CSVs {
		neighbours := x.subscriptionsIn[c.Namespace]
		// A plan makes a CSV before its Subscription names it, and a dependency's even before that Subscription exists.
		isOwned := slices.ContainsFunc(neighbours, func(s *cluster.Subscription) bool {
			return namesCSV(s, c.Name) || (x.isInstalling(s) && slices.Contains(x.planOf(s).Spec.CSVs, c.Name))
		})
		if c.Status.Phase == "" || c.IsLeaving() || isOwned || c.Name == cluster.OLMsOwnCSV {
			continue
		}
		wanting := slices.IndexFunc(neighbours, func(s *cluster.Subscription) bool { return isOf(c, s.Spec.Package) })
		isBlocked := slices.ContainsFunc(neighbours, func(s *cluster.Subscription) bool {
			_, failed := conditionOf(s, v1alpha1.SubscriptionResolutionFailed)
			isNew := s.File != "" && !s.IsFromCluster() && c.IsFromCluster()
			return (failed || isNew) && isOf(c, s.Spec.Package)
		})
		switch {
		case isBlocked:
			x.report.add(Risk{
				Code: "left-over-csv", Object: c.String(),
				Problem: fmt.Sprintf("No Subscription owns it, as when one is deleted and made again, and Subscription %s wants the same package.",
					neighbours[wanting].Name),
				Consequence: "OLM does not adopt it, and cannot install the package beside it. That stops every install and upgrade in its namespace.",
				Fix:         "Delete the CSV, and add any annotation to the Subscription, so that OLM installs the package afresh. The operator's own resources stay.",
			})
		case wanting >= 0:
			x.report.skip("the outcome of %s, which Subscription %s does not name yet", c, neighbours[wanting].Name)
		case c.File != "" && !x.Has(cluster.SubscriptionKind):
			x.report.skip("CSVs that no Subscription owns, since the files have no Subscription")
		default:
			x.report.add(Risk{
				Code: "unowned-csv", Object: c.String(), Problem: "No Subscription owns it.",
				Consequence: "The operator gets no upgrades, and OLM refuses any Subscription in its namespace to the same package or APIs.",
				Fix:         "If the operator is not wanted, delete the CSV. To have it upgraded, delete the CSV and then subscribe. Its own resources stay.",
			})
		}
	}
}

// isOf goes by the label that OLM puts on what it installs, or else by the custom of naming a CSV after its package.
func isOf(c *cluster.CSV, pkg string) bool {
	_, labelled := c.Metadata.Labels[fmt.Sprintf("%s/%.63s", v1alpha1.GroupName, pkg+"."+c.Namespace)]
	return labelled || strings.HasPrefix(c.Name, pkg+".")
}
