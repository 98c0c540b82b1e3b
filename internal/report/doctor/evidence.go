package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
		v1alpha1.SubscriptionInstallPlanMissing, "plan-missing", "the InstallPlan that it waits for is gone", "The install or upgrade that the plan was for does not go on.",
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
func (o *Objects) reportedRisks() []Risk {
	type failure struct{ namespace, code, object string }
	var risks []Risk
	seen := map[failure]bool{}
	for _, s := range o.subscriptions {
		for _, risk := range o.reportedOf(s) {
			key := failure{s.namespace, risk.Code, risk.Object}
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
func (o *Objects) reportedOf(s *subscription) []Risk {
	var risks []Risk
	p := o.planOf(s)
	for _, f := range failures {
		reported, holds := s.status.holds(f.condition)
		if f.condition == v1alpha1.SubscriptionInstallPlanMissing && s.status.InstalledCSV != "" && s.status.InstalledCSV == s.status.CurrentCSV {
			continue // OLM prunes old plans, and a Subscription that has arrived needs none.
		}
		if p != nil && p.Status.Phase == v1alpha1.InstallPlanPhaseFailed && f.condition == v1alpha1.SubscriptionInstallPlanFailed {
			trouble, _ := p.trouble()
			reported, holds = condition{Reason: p.name, Message: trouble.cause()}, true
		}
		if holds {
			problem := fmt.Sprintf("OLM reports that %s: %s.", f.what, reported.cause())
			risks = append(risks, Risk{Code: f.code, Object: s.String(), Problem: problem, Consequence: f.consequence, Fix: f.fix})
		}
	}
	if p != nil && p.Status.Phase == v1alpha1.InstallPlanPhaseInstalling {
		if trouble, isStuck := p.trouble(); isStuck {
			risks = append(risks, Risk{
				Code: "plan-stuck", Object: p.String(), Problem: fmt.Sprintf("OLM reports that it cannot be carried out: %s.", trouble.cause()),
				Consequence: "The operator is not installed or upgraded.", Fix: "Mend the cause. OLM keeps trying.",
			})
		}
	}
	if s.status.InstalledCSV != "" && o.listed[listing{v1alpha1.ClusterServiceVersionKind, s.namespace}] && !o.isInstalling(s) &&
		o.csvNamed(s.namespace, s.status.InstalledCSV) == nil && o.csvNamed(s.namespace, s.status.CurrentCSV) == nil {
		risks = append(risks, Risk{
			Code: "csv-missing", Object: s.String(), Problem: fmt.Sprintf("Its CSV %s does not exist.", s.status.InstalledCSV),
			Consequence: "The operator is not running, and OLM does not install it again.",
			Fix:         "Delete the Subscription, and subscribe again if the operator is wanted.",
		})
	}
	for _, c := range o.csvs {
		if c.namespace == s.namespace && s.status.names(c.name) && c.Status.Phase == v1alpha1.CSVPhaseFailed {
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
func (o *Objects) planOf(s *subscription) *plan {
	if i := slices.IndexFunc(o.plans, func(p plan) bool { return p.namespace == s.namespace && p.name == s.status.InstallPlan.Name }); i >= 0 {
		return &o.plans[i]
	}
	return nil
}

// trouble returns why the plan does not go on. For an error that OLM retries, such as a refusal, it sets only a message.
func (p *plan) trouble() (condition, bool) {
	if failed, found := p.Status.Conditions.find(string(v1alpha1.InstallPlanInstalled), metav1.ConditionFalse); found {
		return failed, true
	}
	return condition{Message: p.Status.Message}, p.Status.Message != ""
}

func (o *Objects) isInstalling(s *subscription) bool {
	p := o.planOf(s)
	return p != nil && p.Status.Phase == v1alpha1.InstallPlanPhaseInstalling
}

// groupRisks names a namespace in which OLM waits in silence for exactly one OperatorGroup.
func (o *Objects) groupRisks(namespace string) []Risk {
	groups := map[string]bool{}
	for _, group := range o.operatorGroups {
		if group.namespace == namespace {
			groups[group.name] = true
		}
	}
	// Manifests that name no namespace may each be meant for another.
	if namespace == "" || len(groups) == 1 || (len(groups) == 0 && !o.listed[listing{operatorGroupKind, namespace}]) {
		return nil
	}
	return []Risk{{
		Code: "operator-group", Object: describeNamespace(namespace), Problem: fmt.Sprintf("It has Subscriptions, and %d OperatorGroups.", len(groups)),
		Consequence: "OLM installs nothing there.", Fix: "Give it exactly one OperatorGroup.",
	}}
}

// noteUndecided says where OLM has yet to give its verdict, so that silence is not taken for health.
func (r *Report) noteUndecided(o *Objects, s *subscription) {
	_, unpacking := s.status.holds(v1alpha1.SubscriptionBundleUnpacking)
	switch {
	case unpacking:
		r.skip("the outcome of %s, whose bundle OLM is still unpacking. An image that cannot be pulled looks so until the Job times out", s)
	case s.file != "" && s.top["status"] == nil:
		r.Unapplied++
	case s.file == "" && s.status.InstalledCSV == "":
		r.skip("the outcome of %s, which OLM has not installed yet", s)
	case s.status.CurrentCSV != "" && s.status.CurrentCSV != s.status.InstalledCSV:
		r.skip("the outcome of %s, which is on its way to %s", s, s.status.CurrentCSV)
	}
	if c := o.csvNamed(s.namespace, cmp.Or(s.status.CurrentCSV, s.status.InstalledCSV)); c != nil && c.isUndecided() {
		r.skip("the outcome of %s, which is %s: %s", c, cmp.Or(c.Status.Phase, "new"), cause(c.Status.Reason, c.Status.Message))
	}
}

// kindsNotInFiles returns what a dump of a cluster lacks. Manifests that were never applied are no dump.
func (o *Objects) kindsNotInFiles() []string {
	if !slices.ContainsFunc(o.subscriptions, func(s *subscription) bool { return s.file != "" && s.top["status"] != nil }) {
		return nil
	}
	kinds := []string{v1alpha1.InstallPlanKind, v1alpha1.ClusterServiceVersionKind, v1alpha1.CatalogSourceKind, jobKind}
	return slices.DeleteFunc(kinds, func(kind string) bool { return o.kindsInFiles[kind] })
}
