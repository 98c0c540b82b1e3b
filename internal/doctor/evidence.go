package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file turns what the cluster reports into risks.

// failures has each condition by which OLM says that a Subscription is failing.
var failures = []struct {
	condition                    v1alpha1.SubscriptionConditionType
	code, what, consequence, fix string
}{
	{
		v1alpha1.SubscriptionResolutionFailed, "resolution-failed", "it cannot resolve it", "Nothing in its namespace is installed or upgraded.",
		"Mend what OLM names, or the other risks in this namespace. The cause may be another Subscription there, or any catalog that it sees.",
	},
	{
		v1alpha1.SubscriptionCatalogSourcesUnhealthy, "catalog-unhealthy", "a catalog is missing or unhealthy", "It gets no upgrade from that catalog.",
		"Check spec.source and spec.sourceNamespace. Its status.catalogHealth names each catalog that it sees.",
	},
	{
		v1alpha1.SubscriptionBundleUnpackFailed, "unpack-failed", "its bundle could not be unpacked", "The operator is not installed or upgraded.", unpackFix,
	},
	{
		v1alpha1.SubscriptionInstallPlanFailed, "plan-failed", "its InstallPlan has failed", planConsequence, planFix,
	},
	{
		v1alpha1.SubscriptionInstallPlanMissing, "plan-missing", "the InstallPlan that it waits for is gone", "The install or upgrade that the plan was for does not go on.",
		"Delete the Subscription and its CSV, and subscribe again. The operator's own resources stay.",
	},
}

const (
	unpackFix = "Check that the nodes can pull the image, with a Secret in the CatalogSource's spec.secrets if it is private, and that no NetworkPolicy in the " +
		"catalog's namespace keeps the Job from the API server. Then delete the Job and the ConfigMap of its name, and add any annotation to the Subscription, so that OLM tries again."
	planConsequence = "OLM does not try a failed plan again, and plans nothing further for the operator."
	planFix         = "Mend the cause. Then delete the InstallPlan, the Subscription and any CSV that it left, and subscribe again."
)

// reportedRisks returns the failures that OLM has written on the Subscription, on its InstallPlan and on its CSVs.
func (o *Objects) reportedRisks(s *subscription) []Risk {
	var risks []Risk
	for _, f := range failures {
		reported, holds := s.status.holds(f.condition)
		if f.condition == v1alpha1.SubscriptionInstallPlanMissing && s.status.InstalledCSV != "" && s.status.InstalledCSV == s.status.CurrentCSV {
			continue // OLM prunes old plans, and a Subscription that has arrived needs none.
		}
		if failed, found := o.failedPlanOf(s); found && f.condition == v1alpha1.SubscriptionInstallPlanFailed {
			reported, holds = failed, true
		}
		if holds {
			risks = append(risks, Risk{Code: f.code, Object: s.String(), Problem: fmt.Sprintf("OLM reports that %s: %s.", f.what, reported.cause()), Consequence: f.consequence, Fix: f.fix})
		}
	}
	for _, c := range o.csvs {
		if c.namespace == s.namespace && s.status.names(c.name) && c.Status.Phase == v1alpha1.CSVPhaseFailed {
			risks = append(risks, Risk{
				Code: "csv-failed", Object: c.String(), Problem: fmt.Sprintf("OLM reports that it has failed: %s.", condition{Reason: string(c.Status.Reason), Message: c.Status.Message}.cause()),
				Consequence: "The operator may not be running, and OLM does not upgrade from a failed CSV.",
				Fix:         "Mend the cause, which is often its Deployment or the namespace's OperatorGroup. OLM then tries again.",
			})
		}
	}
	return risks
}

// failedPlanOf returns why the Subscription's own plan has failed. Any other failed plan is history.
func (o *Objects) failedPlanOf(s *subscription) (condition, bool) {
	for _, p := range o.plans {
		if p.namespace == s.namespace && p.name == s.status.InstallPlan.Name && p.Status.Phase == v1alpha1.InstallPlanPhaseFailed {
			cause, _ := p.Status.Conditions.find(string(v1alpha1.InstallPlanInstalled), metav1.ConditionFalse)
			return condition{Reason: p.name, Message: cause.cause()}, true
		}
	}
	return condition{}, false
}

// olmsOwnCSV is the one that OLM installs for itself, with no Subscription.
const olmsOwnCSV = "packageserver"

// unownedRisks names the CSVs that are in a cluster and belong to no Subscription.
func (o *Objects) unownedRisks() []Risk {
	var risks []Risk
	for _, c := range o.csvs {
		isLeaving := c.Status.Phase == v1alpha1.CSVPhaseReplacing || c.Status.Phase == v1alpha1.CSVPhaseDeleting
		neighbours := slices.DeleteFunc(slices.Clone(o.subscriptions), func(s *subscription) bool { return s.namespace != c.namespace })
		if c.Status.Phase == "" || isLeaving || c.name == olmsOwnCSV || slices.ContainsFunc(neighbours, func(s *subscription) bool { return s.status.names(c.name) }) {
			continue
		}
		risk := Risk{
			Code: "unowned-csv", Object: c.String(), Problem: "No Subscription owns it.",
			Consequence: "The operator gets no upgrades, and OLM refuses any Subscription in its namespace to the same package or APIs.",
			Fix:         "If the operator is not wanted, delete the CSV. To have it upgraded, delete the CSV and then subscribe. Its own resources stay.",
		}
		if i := slices.IndexFunc(neighbours, func(s *subscription) bool { return c.isOf(s.spec.Package) }); i >= 0 {
			risk.Code = "left-over-csv"
			risk.Problem = fmt.Sprintf("No Subscription owns it, as when one is deleted and made again, and Subscription %s wants the same package.", neighbours[i].name)
			risk.Consequence = "OLM does not adopt it, and cannot install the package beside it. That stops every install and upgrade in its namespace."
			risk.Fix = "Delete the CSV, and OLM installs the package afresh. The operator's own resources stay."
		}
		risks = append(risks, risk)
	}
	return risks
}

// examineCatalogSources covers each catalog in a namespace that a Subscription is in or names, since OLM reads them all to resolve it.
func (r *Report) examineCatalogSources(o *Objects) {
	for _, s := range o.subscriptions {
		isNamed := func(c catalogSource) bool { return c.namespace == s.spec.SourceNamespace && c.name == s.spec.Source }
		if o.allCatalogSourcesOf[s.spec.SourceNamespace] && !slices.ContainsFunc(o.catalogSources, isNamed) {
			r.add(Risk{
				Code: "catalog-missing", Object: s.String(), Problem: fmt.Sprintf("There is no CatalogSource %s/%s.", s.spec.SourceNamespace, s.spec.Source),
				Consequence: blocksNamespace, Fix: "Correct spec.source and spec.sourceNamespace. A catalog of ours gets its CatalogSource once it has content.",
			})
		}
	}
	for _, c := range o.catalogSources {
		if !slices.ContainsFunc(o.subscriptions, func(s *subscription) bool { return c.namespace == s.namespace || c.namespace == s.spec.SourceNamespace }) {
			continue
		}
		risk := Risk{
			Code: "catalog-unreachable", Object: c.String(), Consequence: "OLM installs and upgrades nothing in any namespace that sees this catalog.",
			Fix: "Check that its pod is ready, and that no NetworkPolicy keeps OLM from it. If it is no longer wanted, delete it.",
		}
		switch connection := c.Status.Connection; {
		case c.Status.Reason != "":
			risk.Problem = fmt.Sprintf("OLM reports: %s.", condition{Reason: c.Status.Reason, Message: c.Status.Message}.cause())
		case connection.State == "" && c.file == "":
			r.skip("the connection to %s, on which OLM has not reported yet", c)
		case !slices.Contains([]string{"", "READY", "IDLE"}, connection.State):
			risk.Problem = fmt.Sprintf("OLM's connection to %s is in the state %s.", connection.Address, connection.State)
		}
		if risk.Problem != "" {
			r.add(risk)
		}
	}
}

// unpackRisks names each image whose newest Job has failed. A Job does not say whom it is for, so it counts if some Subscription waits for one there.
func (o *Objects) unpackRisks() []Risk {
	var risks []Risk
	for _, job := range o.unpackJobs {
		failure, failed := job.Status.Conditions.find(string(batchv1.JobFailed), metav1.ConditionTrue)
		isRetried := slices.ContainsFunc(o.unpackJobs, func(other unpackJob) bool {
			return other.namespace == job.namespace && other.bundleImage() == job.bundleImage() && other.Metadata.Created.After(job.Metadata.Created)
		})
		isAwaited := slices.ContainsFunc(o.subscriptions, func(s *subscription) bool { return s.spec.SourceNamespace == job.namespace && s.awaitsInstall() })
		if failed && !isRetried && isAwaited {
			risks = append(risks, Risk{
				Code: "unpack-job-failed", Object: job.String(), Problem: fmt.Sprintf("It could not unpack %s: %s.", job.bundleImage(), failure.cause()),
				Consequence: "OLM installs nothing in a namespace that needs that bundle.", Fix: unpackFix,
			})
		}
	}
	return risks
}

func (s *subscription) awaitsInstall() bool {
	_, unpacking := s.status.holds(v1alpha1.SubscriptionBundleUnpacking)
	_, failed := s.status.holds(v1alpha1.SubscriptionBundleUnpackFailed)
	return unpacking || failed || s.status.InstalledCSV == "" || s.status.InstalledCSV != cmp.Or(s.status.CurrentCSV, s.status.InstalledCSV)
}

// noteUndecided says where OLM has yet to give its verdict, so that silence is not taken for health.
func (r *Report) noteUndecided(o *Objects, s *subscription) {
	if _, unpacking := s.status.holds(v1alpha1.SubscriptionBundleUnpacking); unpacking {
		r.skip("the outcome of %s, whose bundle OLM is still unpacking. An image that cannot be pulled looks so until the Job times out", s)
	} else if s.file != "" && s.top["status"] == nil {
		r.Unapplied++
	} else if s.file == "" && len(s.status.Conditions) == 0 {
		r.skip("the outcome of %s, on which OLM has not reported yet", s)
	}
	if c := o.csvNamed(s.namespace, cmp.Or(s.status.CurrentCSV, s.status.InstalledCSV)); c != nil && c.Status.Phase == v1alpha1.CSVPhasePending {
		r.skip("the outcome of %s, which is Pending: %s", c, condition{Reason: string(c.Status.Reason), Message: c.Status.Message}.cause())
	}
}
