package doctor

import (
	"fmt"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
)

// olmsOwnCSV is the one that OLM installs for itself, with no Subscription.
const olmsOwnCSV = "packageserver"

// examineUnowned names the CSVs that are in a cluster and belong to no Subscription.
func (r *Report) examineUnowned(o *Objects) {
	for _, c := range o.csvs {
		isLeaving := c.Status.Phase == v1alpha1.CSVPhaseReplacing || c.Status.Phase == v1alpha1.CSVPhaseDeleting
		neighbours := slices.DeleteFunc(slices.Clone(o.subscriptions), func(s *subscription) bool { return s.namespace != c.namespace })
		// A plan makes a CSV before its Subscription names it, and a dependency's even before that Subscription exists.
		isOwned := slices.ContainsFunc(neighbours, func(s *subscription) bool {
			return s.status.names(c.name) || (o.isInstalling(s) && slices.Contains(o.planOf(s).Spec.CSVs, c.name))
		})
		if c.Status.Phase == "" || isLeaving || isOwned || c.name == olmsOwnCSV {
			continue
		}
		wanting := slices.IndexFunc(neighbours, func(s *subscription) bool { return c.isOf(s.spec.Package) })
		isBlocked := slices.ContainsFunc(neighbours, func(s *subscription) bool {
			_, failed := s.status.holds(v1alpha1.SubscriptionResolutionFailed)
			return failed && c.isOf(s.spec.Package)
		})
		switch {
		case isBlocked:
			r.add(Risk{
				Code: "left-over-csv", Object: c.String(),
				Problem: fmt.Sprintf("No Subscription owns it, as when one is deleted and made again, and Subscription %s wants the same package.",
					neighbours[wanting].name),
				Consequence: "OLM does not adopt it, and cannot install the package beside it. That stops every install and upgrade in its namespace.",
				Fix:         "Delete the CSV, and add any annotation to the Subscription, so that OLM installs the package afresh. The operator's own resources stay.",
			})
		case wanting >= 0:
			r.skip("the outcome of %s, which Subscription %s does not name yet", c, neighbours[wanting].name)
		case c.file != "" && !o.kindsInFiles[v1alpha1.SubscriptionKind]:
			r.skip("CSVs that no Subscription owns, since the files have no Subscription")
		default:
			r.add(Risk{
				Code: "unowned-csv", Object: c.String(), Problem: "No Subscription owns it.",
				Consequence: "The operator gets no upgrades, and OLM refuses any Subscription in its namespace to the same package or APIs.",
				Fix:         "If the operator is not wanted, delete the CSV. To have it upgraded, delete the CSV and then subscribe. Its own resources stay.",
			})
		}
	}
}
