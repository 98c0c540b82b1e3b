package doctor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/cluster"
)

// This file reads the parts of objects in which OLM says how things stand.

func causeOf(c cluster.Condition) string { return cause(c.Reason, c.Message) }

// cause joins a status's reason and message. It shortens them, since the resolver's message can run to pages.
func cause(reason, message string) string {
	const longest = 600
	text := strings.Trim(reason+": "+message, ": .")
	if runes := []rune(text); len(runes) > longest {
		text = string(runes[:longest]) + "…"
	}
	return cmp.Or(text, "no reason is given")
}

func conditionOf(s *cluster.Subscription, kind v1alpha1.SubscriptionConditionType) (cluster.Condition, bool) {
	return s.Status.Conditions.Find(string(kind), metav1.ConditionTrue)
}

func namesCSV(s *cluster.Subscription, csv string) bool {
	return csv == s.Status.InstalledCSV || csv == s.Status.CurrentCSV
}

// isUndecided reports whether OLM has yet to call a CSV running or failed. One from a file that has no phase was never applied.
func isUndecided(c *cluster.CSV) bool {
	isDecided := c.IsLeaving() || slices.Contains([]v1alpha1.ClusterServiceVersionPhase{v1alpha1.CSVPhaseSucceeded, v1alpha1.CSVPhaseFailed}, c.Status.Phase)
	return !isDecided && (c.Status.Phase != "" || c.File == "")
}
