package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file checks the catalogs' side of the cluster: their CatalogSources, and the Jobs that unpack their bundles.

// examineCatalogSources covers each catalog in a namespace that a Subscription is in or names, since OLM reads them all to resolve it.
func (r *Report) examineCatalogSources(o *Objects) {
	for _, s := range o.subscriptions {
		isNamed := func(c catalogSource) bool { return c.namespace == s.spec.SourceNamespace && c.name == s.spec.Source }
		if o.listed[listing{v1alpha1.CatalogSourceKind, s.spec.SourceNamespace}] && !slices.ContainsFunc(o.catalogSources, isNamed) {
			r.add(Risk{
				Code: "catalog-missing", Object: s.String(),
				Problem:     fmt.Sprintf("There is no CatalogSource %s/%s.", s.spec.SourceNamespace, s.spec.Source),
				Consequence: blocksNamespace,
				Fix:         "Correct spec.source and spec.sourceNamespace. A catalog of ours gets its CatalogSource once it has content.",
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
		case c.Status.Reason != "" && connection.State == "":
			risk.Problem = fmt.Sprintf("OLM reports: %s.", cause(c.Status.Reason, c.Status.Message))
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
