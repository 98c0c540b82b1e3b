package appregistry

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/limit"
)

type fixedReply struct {
	body  []byte
	paths []string
}

func (r *fixedReply) RoundTrip(request *http.Request) (*http.Response, error) {
	r.paths = append(r.paths, request.URL.EscapedPath()+"?"+request.URL.RawQuery)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(r.body)), Request: request}, nil
}

func TestSortReleases(t *testing.T) {
	got := SortReleases([]string{"9.0.0", "latest", "10.0.0-rc.1", "10.0.0", "9.0.0", "11.0.0-alpha", "0.1"})
	if want := []string{"11.0.0-alpha", "10.0.0", "10.0.0-rc.1", "9.0.0", "0.1", "latest"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// FuzzList checks that whatever a list holds, reading its releases stays inside the namespace.
func FuzzList(f *testing.F) {
	for _, seed := range []string{`[{"name":"ns/a","default":"1.0.0","releases":["1.0.0","0.9"],"manifests":["helm"]}]`, `[{"name":"ns/..","default":"x/y?z#"}]`, "null", "[null]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		reply := &fixedReply{body: body}
		client := New("http://registry.invalid/cnr", "ns", reply, limit.Default())
		repositories, err := client.List(t.Context())
		if err == nil && !bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
			t.Fatalf("%q passed for a list", body)
		}
		for _, repository := range repositories {
			for _, release := range repository.Releases {
				if _, err := client.Release(t.Context(), repository.Name, release); err == nil {
					t.Fatal("a list passed for a release")
				}
			}
		}
		for _, path := range reply.paths[1:] {
			rest, inside := strings.CutPrefix(path, "/cnr/api/v1/packages/ns/")
			if parts := strings.Split(rest, "/"); !inside || len(parts) != 3 || parts[2] != "helm?" || slices.Contains(parts, "..") {
				t.Fatalf("asked for %s", path)
			}
		}
	})
}
