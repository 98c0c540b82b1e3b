package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
)

// This file checks the catalogs' side of the cluster: their CatalogSources, and the Jobs that unpack their bundles.

// source returns nil if no such CatalogSource was read.
func (x *examination) source(namespace, name string) *cluster.CatalogSource {
	return lists.First(x.sourcesIn[namespace], func(c *cluster.CatalogSource) bool { return c.Name == name })
}

// examineVisibility names a catalog that the resolver does not look at. It sees those of the Subscription's namespace, and of one other.
func (x *examination) examineVisibility(op *operator) {
	const code = "catalog-not-visible"
	g := x.groupOf(op.Namespace)
	switch {
	case op.Namespace == "" || op.SourceNamespace == op.Namespace:
	case g.hidesGlobalCatalogs():
		x.report.add(op.risk(code, fmt.Sprintf("Its catalog is in namespace %s, and %s hides all but its own namespace's.", op.SourceNamespace, g.Object),
			blocksNamespace, "Put a CatalogSource into its namespace, or remove the group's annotation "+hidesGlobals+"."))
	case len(x.globals) == 0:
		x.report.skip("whether other namespaces see the catalogs in %s; if that is OLM's global namespace, say so with --global-namespace", op.SourceNamespace)
	case !slices.Contains(x.globals, op.SourceNamespace):
		x.report.add(op.risk(code,
			fmt.Sprintf("Its catalog is in namespace %s, and it sees only those in its own and in %s.", op.SourceNamespace, strings.Join(x.globals, " or ")),
			blocksNamespace,
			"Put the CatalogSource into one of those, and name that in spec.sourceNamespace. If OLM has another global namespace, give --global-namespace."))
	}
}

// examineCatalogSources covers each catalog in a namespace that a Subscription is in or names, since OLM reads them all to resolve it.
func (x *examination) examineCatalogSources() {
	seen := map[string]bool{}
	for _, s := range x.Subscriptions {
		seen[s.Namespace], seen[s.Spec.SourceNamespace] = true, true
		if s.Malformed == nil && x.Listed(cluster.CatalogSourceKind, s.Spec.SourceNamespace) && x.source(s.Spec.SourceNamespace, s.Spec.Source) == nil {
			x.report.add(Risk{
				Code: "catalog-missing", Object: s.String(),
				Problem:     fmt.Sprintf("There is no CatalogSource %s/%s.", s.Spec.SourceNamespace, s.Spec.Source),
				Consequence: blocksNamespace,
				Fix:         "Correct spec.source and spec.sourceNamespace. A catalog of ours gets its CatalogSource once it has content.",
			})
		}
	}
	for _, c := range x.CatalogSources {
		if !seen[c.Namespace] {
			continue
		}
		risk := Risk{
			Code: "catalog-unreachable", Object: c.String(), Consequence: "OLM installs and upgrades nothing in any namespace that sees this catalog.",
			Fix: "Check that its pod is ready, and that no NetworkPolicy keeps OLM from it. If it is no longer wanted, delete it.",
		}
		switch connection := c.Status.Connection; {
		case c.Status.Reason != "" && connection.State == "":
			risk.Problem = fmt.Sprintf("OLM reports: %s.", cause(c.Status.Reason, c.Status.Message))
		case connection.State == "" && c.File == "":
			x.report.skip("the connection to %s, on which OLM has not reported yet", c)
		case !slices.Contains([]string{"", "READY", "IDLE"}, connection.State):
			risk.Problem = fmt.Sprintf("OLM's connection to %s is in the state %s.", connection.Address, connection.State)
		}
		if risk.Problem != "" {
			x.report.add(risk)
		}
	}
}

// unpackJob is a Job with which OLM copies a bundle out of its image.
type unpackJob struct {
	cluster.Object `json:"-"`
	Metadata       struct {
		Created time.Time `json:"creationTimestamp"`
	} `json:"metadata"`
	Spec   batchv1.JobSpec `json:"spec"`
	Status struct {
		Conditions cluster.Conditions `json:"conditions"`
	} `json:"status"`
}

func (x *examination) unpackJobs() (jobs []*unpackJob) {
	for _, o := range x.Jobs {
		if job := new(unpackJob); o.Decode(job) == nil && job.bundleImage() != "" {
			job.Object = o
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// bundleImage returns "" for a Job of another kind. It goes by the command, since older releases of OLM put no label on these Jobs.
func (j *unpackJob) bundleImage() string {
	for _, c := range j.Spec.Template.Spec.InitContainers {
		if len(c.Command) > 0 && c.Command[0] == "/util/cpb" {
			return c.Image
		}
	}
	return ""
}

// unpackRisks names each image whose newest Job has failed. A Job does not say whom it is for, so it counts if some Subscription waits for one there.
func (x *examination) unpackRisks() []Risk {
	var risks []Risk
	jobs := x.unpackJobs()
	for _, job := range jobs {
		failure, failed := job.Status.Conditions.Find(string(batchv1.JobFailed), metav1.ConditionTrue)
		isRetried := slices.ContainsFunc(jobs, func(other *unpackJob) bool {
			return other.Namespace == job.Namespace && other.bundleImage() == job.bundleImage() && other.Metadata.Created.After(job.Metadata.Created)
		})
		isAwaited := slices.ContainsFunc(x.Subscriptions, func(s *cluster.Subscription) bool { return s.Spec.SourceNamespace == job.Namespace && awaitsInstall(s) })
		if failed && !isRetried && isAwaited {
			risks = append(risks, Risk{
				Code: "unpack-job-failed", Object: job.String(), Problem: fmt.Sprintf("It could not unpack %s: %s.", job.bundleImage(), causeOf(failure)),
				Consequence: "OLM installs nothing in a namespace that needs that bundle.", Fix: unpackFix,
			})
		}
	}
	return risks
}

func awaitsInstall(s *cluster.Subscription) bool {
	_, unpacking := conditionOf(s, v1alpha1.SubscriptionBundleUnpacking)
	_, failed := conditionOf(s, v1alpha1.SubscriptionBundleUnpackFailed)
	return unpacking || failed || s.Status.InstalledCSV == "" || s.Status.InstalledCSV != cmp.Or(s.Status.CurrentCSV, s.Status.InstalledCSV)
}
