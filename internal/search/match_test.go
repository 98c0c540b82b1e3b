package search

import (
	"cmp"
	"slices"
	"testing"
)

func TestExactMatchesComeFirst(t *testing.T) {
	packages := []Terms{
		{Name: "a-cluster-tool", Summary: "Works with Prometheus."},
		{Name: "ack-prometheus-controller"},
		{Name: "cluster-api"},
		{Name: "old-db", APIs: []API{{Kind: "Cluster", Group: "old.example.com", Bundle: "old-db.v0.1.0"}}},
		{Name: "postgres", APIs: []API{{Kind: "ClusterBackup", Group: "example.com"}, {Kind: "Cluster", Group: "example.com", Channel: "fast"}}},
		{Name: "prometheus", APIs: []API{{Kind: "Prometheus", Group: "example.com"}, {Kind: "Policy", Group: "example.com"}}},
	}
	for text, want := range map[string][]string{
		"Cluster":                   {"postgres", "old-db", "cluster-api", "a-cluster-tool"},
		" PROMETHEUS ":              {"prometheus", "ack-prometheus-controller", "a-cluster-tool"},
		"clusters.example.com":      {"postgres"},
		"prometheuses.example.com":  {"prometheus"},
		"policies.example.com":      {"prometheus"},
		"tool prometheus":           {"a-cluster-tool"},
		"clusters.nowhere.test.org": nil,
	} {
		ranks := map[string]Rank{}
		var got []string
		for _, terms := range packages {
			if match, matches := Parse(text).Match(terms); matches {
				ranks[terms.Name], got = match.Rank, append(got, terms.Name)
			}
		}
		if slices.SortStableFunc(got, func(a, b string) int { return cmp.Compare(ranks[a], ranks[b]) }); !slices.Equal(got, want) {
			t.Errorf("%q finds %q, want %q", text, got, want)
		}
	}
}

func TestAMatchSaysWhichChannelHasTheKind(t *testing.T) {
	match, _ := Parse("cluster").Match(Terms{Name: "postgres", APIs: []API{{Kind: "Cluster", Group: "example.com", Channel: "fast"}}})
	if match.What != "the API Cluster of example.com, in channel fast" || match.Channel != "fast" {
		t.Errorf("got %+v", match)
	}
}

func TestAQueryFindsWhatWasMeant(t *testing.T) {
	terms := Terms{
		Name: "cert-manager", Provider: "Acme Corp", Bundles: []string{"certs.v17.0.1", "certs.v7.0.12", "certs.v7.0.1-rc1", "certs.v7.0.1"},
		APIs: []API{{Kind: "Order", Group: "acme.io", Version: "v1beta1"}, {Kind: "Issuer", Group: "acme.io", Version: "v1"}},
	}
	for text, want := range map[string]string{
		"cert-manager@7.0.1": "the version certs.v7.0.1", "prod/cert-manager@V7.0.1": "the version certs.v7.0.1", "cert 7.0": "the version certs.v7.0.12",
		"certmanager": "the package's name", "Cert Manager": "the package's name", "acme corp": "the provider Acme Corp",
		"acme.io/v1": "the API Issuer of acme.io/v1", "acme.io/v1beta1/Order": "the API Order of acme.io/v1beta1",
		"0.1": "", "cert-manager@7.0.2": "", "certs.v17.0.10": "", "acme.io/v2": "", "acme.io/v1/Order": "", "_": "",
	} {
		if match, matches := Parse(text).Match(terms); matches != (want != "") || (matches && match.What != want) {
			t.Errorf("%q gives %q and %t, want %q", text, match.What, matches, want)
		}
	}
}
