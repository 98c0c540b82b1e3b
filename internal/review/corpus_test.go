package review_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/catalog"
	"catalogsync/internal/review"
	"catalogsync/test/corpusbundle"
	h "catalogsync/test/harness"
)

func profileOf(t *testing.T, bundle *catalog.Bundle) *review.Profile {
	t.Helper()
	manifests, err := bundle.Manifests()
	h.Check(t, err)
	profile, err := review.Read(manifests, bundle.Needs())
	if err != nil {
		t.Fatalf("%s: %v", bundle.Name, err)
	}
	return profile
}

// TestRealUpgrades takes a few packages, or the whole 2026 set if CATALOGSYNC_SOAK is `full`.
func TestRealUpgrades(t *testing.T) {
	packages := []string{"etcd", "jumpstarter-operator", "rabbitmq-cluster-operator", "slurm-operator"}
	if os.Getenv("CATALOGSYNC_SOAK") == "full" {
		packages = nil
	}
	root := h.Operators2026(t, packages...)
	t.Run("known risks are found", func(t *testing.T) { checkKnownRisks(t, root) })
	t.Run("all neighbours can be reviewed", func(t *testing.T) { reviewNeighbours(t, root) })
}

func checkKnownRisks(t *testing.T, root string) {
	for _, known := range []struct {
		pkg, from, to string
		code          review.Code
		says          []string
	}{
		{"rabbitmq-cluster-operator", "2.21.1", "2.22.1", review.NewWebhook, []string{"mutating webhook", "rabbitmqclusters", "failure policy Fail"}},
		{"rabbitmq-cluster-operator", "2.20.1", "2.21.1", review.NewRights, []string{"delete on", "roles.rbac.authorization.k8s.io"}},
		{"slurm-operator", "0.4.1", "1.0.0", review.CRDBreaking, []string{"drops the stored version v1alpha1"}},
	} {
		from := profileOf(t, corpusbundle.Compile(t, filepath.Join(root, known.pkg, known.from)))
		to := profileOf(t, corpusbundle.Compile(t, filepath.Join(root, known.pkg, known.to)))
		risks := review.Compare(from, to).Risks
		isFound := slices.ContainsFunc(risks, func(risk review.Risk) bool {
			return risk.Code == known.code && !slices.ContainsFunc(known.says, func(text string) bool { return !strings.Contains(risk.Message, text) })
		})
		if !isFound {
			t.Errorf("%s %s to %s has no %s that says %q: %v", known.pkg, known.from, known.to, known.code, known.says, risks)
		}
	}
}

func reviewNeighbours(t *testing.T, root string) {
	packages, err := os.ReadDir(root)
	h.Check(t, err)
	var pairs, rejected int
	counts := map[string]int{}
	for _, pkg := range packages {
		var from *review.Profile
		for _, folder := range corpusbundle.Folders(t, filepath.Join(root, pkg.Name())) {
			bundle := corpusbundle.Compile(t, folder)
			if bundle == nil {
				rejected++
				continue
			}
			to := profileOf(t, bundle)
			if same := review.Compare(to, to); len(same.Risks)+len(same.Changes) > 0 {
				t.Errorf("%s differs from itself: %v", to.Name, same)
			}
			report := review.Compare(from, to)
			for _, risk := range report.Risks {
				if risk.Code == review.Unreviewed && !strings.Contains(risk.Message, "of a kind that is not reviewed") {
					t.Errorf("%s: %s", to.Name, risk.Message)
				}
			}
			if from != nil {
				pairs++
				for label := range labelsOf(report) {
					counts[label]++
				}
			}
			from = to
		}
	}
	if pairs == 0 || rejected > pairs/20 {
		t.Fatalf("%d pairs were reviewed, and %d bundles were rejected", pairs, rejected)
	}
	t.Logf("%d pairs; %d bundles were rejected", pairs, rejected)
	for _, label := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%-26s %5d %5.1f%%", label, counts[label], 100*float64(counts[label])/float64(pairs))
	}
}

func labelsOf(report review.Report) map[string]bool {
	labels := map[string]bool{}
	for _, risk := range report.Risks {
		labels[string(risk.Code)] = true
		labels["any risk"] = true
		if risk.Grave {
			labels["any grave risk"] = true
		}
	}
	for _, change := range report.Changes {
		if change.Topic == review.TopicOLMv1 {
			labels[strings.Join(strings.Fields(change.Message)[:4], " ")] = true
		}
	}
	return labels
}
