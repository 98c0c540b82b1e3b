package doctor

import (
	"cmp"
	"fmt"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
)

// This file turns what OLM reports of a Subscription into risks.

const (
	resolutionFailed = "resolution-failed"
	unpackFailed     = "unpack-failed"
)

// failures has each condition by which OLM says that a Subscription is failing.
var failures = []struct {
	condition                    v1alpha1.SubscriptionConditionType
	code, what, consequence, fix string
}{
	{
		v1alpha1.SubscriptionResolutionFailed, resolutionFailed, "resolution has failed", stallsNamespace,
		"Mend what OLM names, or the other risks in this namespace. The cause may be another Subscription there, or any catalog that it sees.",
	},
	{
		v1alpha1.SubscriptionCatalogSourcesUnhealthy, "catalog-unhealthy", "a catalog is missing or unhealthy", "It gets no upgrade from that catalog.",
		"Check spec.source and spec.sourceNamespace. Its status.catalogHealth names each catalog that it sees.",
	},
	{
		v1alpha1.SubscriptionBundleUnpackFailed, unpackFailed, "its bundle could not be unpacked", stallsNamespace, unpackFix,
	},
	{
		v1alpha1.SubscriptionInstallPlanFailed, "plan-failed", "its InstallPlan has failed", planConsequence, planFix,
	},
	{
		v1alpha1.SubscriptionInstallPlanMissing, "plan-missing", "the InstallPlan that it waits for is gone",
		"The install or upgrade that the plan was for does not go on.",
		"Delete the Subscription and its CSV, and subscribe again. The operator's own resources stay.",
	},
}

const (
	stallsNamespace = "Nothing in its namespace is installed or upgraded."
	unpackFix       = "Check that the nodes can pull the image, with a Secret in the CatalogSource's spec.secrets if it is private, " +
		"and that no NetworkPolicy in the catalog's namespace keeps the Job from the API server. " +
		"Then delete the Job and the ConfigMap of its name, and add any annotation to the Subscription, so that OLM tries again."
	planConsequence = "OLM does not try a failed plan again, and plans nothing further for the operator."
	planFix         = "Mend the cause. Then delete the InstallPlan, the Subscription and any CSV that it left, and subscribe again."
)

// reportedRisks names a failure to resolve or to unpack once for each namespace, since OLM writes it on all the Subscriptions there.
func (x *examination) reportedRisks() []Risk {
	type failure struct{ namespace, code, object string }
	var risks []Risk
	seen := map[failure]bool{}
	for _, s := range x.Subscriptions {
		for _, risk := range x.reportedOf(s) {
			key := failure{s.Namespace, risk.Code, risk.Object}
			if risk.Code == resolutionFailed || risk.Code == unpackFailed {
				key.object = ""
			}
			if !seen[key] {
				seen[key] = true
				risks = append(risks, risk)
			}
		}
	}
	return risks
}

// reportedOf returns the failures that OLM has written on the Subscription, on its InstallPlan and on its CSVs.
func (x *examination) reportedOf(s *cluster.Subscription) []Risk {
	var risks []Risk
	p := x.planOf(s)
	for _, f := range failures {
		reported, holds := conditionOf(s, f.condition)
		if f.condition == v1alpha1.SubscriptionInstallPlanMissing && s.Status.InstalledCSV != "" && s.Status.InstalledCSV == s.Status.CurrentCSV {
			continue // OLM prunes old plans, and a Subscription that has arrived needs none.
		}
		if p != nil && p.Status.Phase == v1alpha1.InstallPlanPhaseFailed && f.condition == v1alpha1.SubscriptionInstallPlanFailed {
			trouble, _ := troubleOf(p)
			reported, holds = cluster.Condition{Reason: p.Name, Message: causeOf(trouble)}, true
		}
		if holds {
			problem := fmt.Sprintf("OLM reports that %s: %s.", f.what, causeOf(reported))
			risks = append(risks, Risk{Code: f.code, Object: s.String(), Problem: problem, Consequence: f.consequence, Fix: f.fix})
		}
	}
	if p != nil && p.Status.Phase == v1alpha1.InstallPlanPhaseInstalling {
		if trouble, isStuck := troubleOf(p); isStuck {
			risks = append(risks, Risk{
				Code: "plan-stuck", Object: p.String(), Problem: fmt.Sprintf("OLM reports that it cannot be carried out: %s.", causeOf(trouble)),
				Consequence: "The operator is not installed or upgraded.", Fix: "Mend the cause. OLM keeps trying.",
			})
		}
	}
	if s.Status.InstalledCSV != "" && x.Listed(cluster.CSVKind, s.Namespace) && !x.isInstalling(s) &&
		x.CSV(s.Namespace, s.Status.InstalledCSV) == nil && x.CSV(s.Namespace, s.Status.CurrentCSV) == nil {
		risks = append(risks, Risk{
			Code: "csv-missing", Object: s.String(), Problem: fmt.Sprintf("Its CSV %s does not exist.", s.Status.InstalledCSV),
			Consequence: "The operator is not running, and OLM does not install it again.",
			Fix:         "Delete the Subscription, and subscribe again if the operator is wanted.",
		})
	}
	for _, c := range x.csvsIn[s.Namespace] {
		if namesCSV(s, c.Name) && c.Status.Phase == v1alpha1.CSVPhaseFailed {
			risks = append(risks, Risk{
				Code: "csv-failed", Object: c.String(), Problem: fmt.Sprintf("OLM reports that it has failed: %s.", cause(c.Status.Reason, c.Status.Message)),
				Consequence: "The operator may not be running, and OLM does not upgrade from a failed CSV.",
				Fix:         "Mend the cause, which is often its Deployment or the namespace's OperatorGroup. OLM then tries again.",
			})
		}
	}
	return risks
}

// planOf returns the plan that the Subscription names, or nil. Any other is history.
func (x *examination) planOf(s *cluster.Subscription) *cluster.Plan {
	return lists.First(x.plansIn[s.Namespace], func(p *cluster.Plan) bool { return p.Name == s.Status.InstallPlan.Name })
}

// troubleOf returns why the plan does not go on. For an error that OLM retries, such as a refusal, it sets only a message.
func troubleOf(p *cluster.Plan) (cluster.Condition, bool) {
	if failed, found := p.Status.Conditions.Find(string(v1alpha1.InstallPlanInstalled), metav1.ConditionFalse); found {
		return failed, true
	}
	return cluster.Condition{Message: p.Status.Message}, p.Status.Message != ""
}

func (x *examination) isInstalling(s *cluster.Subscription) bool {
	p := x.planOf(s)
	return p != nil && p.Status.Phase == v1alpha1.InstallPlanPhaseInstalling
}

// noteUndecided says where OLM has yet to give its verdict, so that silence is not taken for health.
func (x *examination) noteUndecided(s *cluster.Subscription) {
	_, unpacking := conditionOf(s, v1alpha1.SubscriptionBundleUnpacking)
	switch {
	case unpacking:
		x.report.skip("the outcome of %s, whose bundle OLM is still unpacking. An image that cannot be pulled looks so until the Job times out", s)
	case s.File != "" && !s.HasStatus():
		x.report.Unapplied++
	case s.File == "" && s.Status.InstalledCSV == "":
		x.report.skip("the outcome of %s, which OLM has not installed yet", s)
	case s.Status.CurrentCSV != "" && s.Status.CurrentCSV != s.Status.InstalledCSV:
		x.report.skip("the outcome of %s, which is on its way to %s", s, s.Status.CurrentCSV)
	}
	if c := x.CSV(s.Namespace, cmp.Or(s.Status.CurrentCSV, s.Status.InstalledCSV)); c != nil && isUndecided(c) {
		x.report.skip("the outcome of %s, which is %s: %s", c, cmp.Or(c.Status.Phase, "new"), cause(c.Status.Reason, c.Status.Message))
	}
}
