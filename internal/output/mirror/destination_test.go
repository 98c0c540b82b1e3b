package mirror

import (
	"strings"
	"testing"

	"catalogsync/config"
)

func destinationOf(t *testing.T, places Places, image string) Reference {
	t.Helper()
	source, err := ParseReference(image)
	if err != nil {
		t.Fatal(err)
	}
	destination, err := places.Destination(source)
	if err != nil {
		t.Fatal(err)
	}
	return destination
}

func TestDestinations(t *testing.T) {
	places := Places{To: "m.example/olm", MaxPathDepth: 3, Rewrites: []config.Rewrite{{From: "r.example/own", To: "other.example/a/b/c"}}}
	for image, want := range map[string]string{
		"quay.io/op:1":            "m.example/olm/quay.io/op:1",
		"quay.io/team/op:1":       "m.example/olm/quay.io/team-op-SUM:1",
		"r.example/own/op:1":      "other.example/a/b/c/op:1",
		"m.example/olm/a/b/c/d:1": "m.example/olm/a/b/c/d:1",
	} {
		got := destinationOf(t, places, image)
		got.path = endsInSum.ReplaceAllString(got.path, "-SUM")
		if got.String() != want {
			t.Errorf("%s goes to %s, want %s", image, got, want)
		}
	}
}

func TestShortenedPathsStayApart(t *testing.T) {
	for depth := 2; depth <= 4; depth++ {
		places := Places{To: "m.example/olm", MaxPathDepth: depth}
		mimic := "quay.io/" + strings.TrimPrefix(destinationOf(t, places, "quay.io/a/b/c:1").path, "olm/quay.io/")
		owners := map[Reference]string{}
		for _, repository := range []string{"quay.io/a/b/c", "quay.io/a-b/c", "quay.io/a/b-c", "quay.io/a-b-c", "ghcr.io/a/b/c", mimic} {
			got := destinationOf(t, places, repository+":1")
			if owners[got] != "" || strings.Count(got.path, "/") >= depth {
				t.Errorf("at depth %d, %s goes to %s, which is too deep or is taken by %q", depth, repository, got, owners[got])
			}
			owners[got] = repository
		}
	}
}
