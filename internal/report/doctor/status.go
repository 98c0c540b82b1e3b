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
)

// This file has the parts of objects in which OLM and Kubernetes say how things stand.

const (
	jobKind           = "Job"
	operatorGroupKind = "OperatorGroup"
	jobsVersion       = "batch/v1"
)

type condition struct {
	Type    string                 `json:"type"`
	Status  metav1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message"`
}

func (c condition) cause() string { return cause(c.Reason, c.Message) }

// cause joins a status's reason and message. It shortens them, since the resolver's message can run to pages.
func cause(reason, message string) string {
	const longest = 600
	text := strings.Trim(reason+": "+message, ": .")
	if runes := []rune(text); len(runes) > longest {
		text = string(runes[:longest]) + "…"
	}
	return cmp.Or(text, "no reason is given")
}

type conditions []condition

func (all conditions) find(kind string, status metav1.ConditionStatus) (condition, bool) {
	if i := slices.IndexFunc(all, func(c condition) bool { return c.Type == kind && c.Status == status }); i >= 0 {
		return all[i], true
	}
	return condition{}, false
}

type subscriptionStatus struct {
	InstalledCSV string     `json:"installedCSV"`
	CurrentCSV   string     `json:"currentCSV"`
	Conditions   conditions `json:"conditions"`
	InstallPlan  struct {
		Name string `json:"name"`
	} `json:"installPlanRef"`
}

func (s subscriptionStatus) holds(kind v1alpha1.SubscriptionConditionType) (condition, bool) {
	return s.Conditions.find(string(kind), metav1.ConditionTrue)
}

func (s subscriptionStatus) names(csv string) bool {
	return csv == s.InstalledCSV || csv == s.CurrentCSV
}

type csv struct {
	identity
	Metadata struct {
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		Version string `json:"version"`
	} `json:"spec"`
	Status struct {
		Phase   v1alpha1.ClusterServiceVersionPhase `json:"phase"`
		Reason  string                              `json:"reason"`
		Message string                              `json:"message"`
	} `json:"status"`
}

func (c csv) isCopy() bool {
	return c.Metadata.Labels[v1alpha1.CopiedLabelKey] != "" || c.Status.Reason == string(v1alpha1.CSVReasonCopied)
}

// isUndecided reports whether OLM has yet to call the CSV running or failed. One from a file that has no phase was never applied.
func (c csv) isUndecided() bool {
	decided := []v1alpha1.ClusterServiceVersionPhase{v1alpha1.CSVPhaseSucceeded, v1alpha1.CSVPhaseFailed, v1alpha1.CSVPhaseReplacing, v1alpha1.CSVPhaseDeleting}
	return !slices.Contains(decided, c.Status.Phase) && (c.Status.Phase != "" || c.file == "")
}

// isOf goes by the label that OLM puts on what it installs, or else by the custom of naming a CSV after its package.
func (c csv) isOf(pkg string) bool {
	_, labelled := c.Metadata.Labels[fmt.Sprintf("%s/%.63s", v1alpha1.GroupName, pkg+"."+c.namespace)]
	return labelled || strings.HasPrefix(c.name, pkg+".")
}

type catalogSource struct {
	identity
	Status struct {
		Connection struct {
			Address string `json:"address"`
			State   string `json:"lastObservedState"`
		} `json:"connectionState"`
		Reason  string `json:"reason"`
		Message string `json:"message"`
	} `json:"status"`
}

// unpackJob is a Job with which OLM copies a bundle out of its image.
type unpackJob struct {
	identity
	Metadata struct {
		Created time.Time `json:"creationTimestamp"`
	} `json:"metadata"`
	Spec   batchv1.JobSpec `json:"spec"`
	Status struct {
		Conditions conditions `json:"conditions"`
	} `json:"status"`
}

// bundleImage returns "" for a Job of another kind. It goes by the command, since older releases of OLM put no label on these Jobs.
func (j unpackJob) bundleImage() string {
	for _, c := range j.Spec.Template.Spec.InitContainers {
		if slices.Contains(c.Command[:min(1, len(c.Command))], "/util/cpb") {
			return c.Image
		}
	}
	return ""
}
