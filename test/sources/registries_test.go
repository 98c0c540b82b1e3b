package sources

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestADeletedTagIsRemovedOnEveryRegistry(t *testing.T) {
	for name, mode := range map[string]harness.Fault{"quay": ocitest.QuayManifests(), "harbor": ocitest.Harbor("a-secret"), "distribution": ocitest.Distribution()} {
		t.Run(name, func(t *testing.T) {
			r := ocitest.New(t)
			r.SetFault(mode)
			r.Push("ops/alpha:1.0.0", index(onArm(ocitest.Bundle(t, bundle("alpha", "1.0.0")))))
			push(t, r, "alpha", "2.0.0")
			d := start(t, r.Source("ops", "ops", "repositories: alpha", "authorizationToken: {file: "+writeLogin(t, r.Host, "a-secret")+"}"))
			expect(t, d, status.Succeeded, "alpha.v1.0.0", "alpha.v2.0.0")
			r.Delete("ops/alpha:2.0.0")
			d.Sync("ops")
			expect(t, d, status.Succeeded, "alpha.v1.0.0")
		})
	}
}

func TestHarborListsItsCatalogForAPassword(t *testing.T) {
	r := ocitest.New(t)
	push(t, r, "alpha", "1.0.0")
	r.SetFault(ocitest.Harbor("a-secret"))
	sync := func(code int, login string) string {
		config := harness.WriteConfig(t, "sources:\n"+r.Source("ops", "ops", "authorizationToken: {env: LOGIN}"))
		t.Setenv("LOGIN", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, r.Host, base64.StdEncoding.EncodeToString([]byte(login))))
		return harness.Run(t, code, "sync", "--config", config).Stdout
	}
	harness.Contains(t, sync(0, "admin:a-secret"), "serving 1 package")
	harness.Contains(t, sync(1, "robot:a-secret"), "the login works", "name them under `repositories`")
	harness.Contains(t, sync(1, "admin:wrong"), "check the credentials")
}

func TestATagThatIsPushedAgainIsFoundWithinARound(t *testing.T) {
	r := ocitest.New(t)
	image := ocitest.Bundle(t, bundle("alpha", "1.0.0"))
	for i := range 149 {
		r.Push(fmt.Sprintf("ops/alpha:build-%d", i), image)
	}
	push(t, r, "beta", "1.0.0")
	r.SetFault(ocitest.QuayManifests())
	config := harness.WriteConfig(t, "sources:\n"+r.Source("ops", "ops"))
	harness.Run(t, 0, "sync", "--config", config)
	again := push(t, r, "beta", "1.0.0", file("manifests/notes.txt", "pushed again"))
	checked := map[string]bool{}
	for range 2 {
		r.TakeRequests()
		harness.Run(t, 0, "sync", "--config", config)
		heads := ocitest.Matching(r.TakeRequests(), "HEAD")
		if len(heads) != 100 {
			t.Errorf("a poll checked %d tags", len(heads))
		}
		for _, head := range heads {
			checked[head] = true
		}
	}
	r.Break("/", harness.Reply(http.StatusNotFound, ""))
	if path := served(t, harness.StartDaemonAt(t, config), "beta.v1.0.0").BundlePath; path != again || len(checked) != 150 {
		t.Errorf("after %d tags were checked, OLM is sent to %s, want %s", len(checked), path, again)
	}
}

func TestABlobThatIsCutOffIsPulledAgain(t *testing.T) {
	r := ocitest.New(t)
	push(t, r, "alpha", "1.0.0")
	r.SetFault(ocitest.CutOffOnce())
	harness.Contains(t, harness.Run(t, 0, "sync", "--config", harness.WriteConfig(t, "sources:\n"+r.Source("ops", "ops"))).Stdout, "serving 1 package")
	if blobs := ocitest.Matching(r.TakeRequests(), digestOf(t, ocitest.Layer(t, bundle("alpha", "1.0.0")))); len(blobs) != 2 {
		t.Errorf("the layer was asked for as %v", blobs)
	}
}

func TestARepositoryThatLacksASharedBlobHarmsOnlyItself(t *testing.T) {
	for _, lacking := range []string{"a-copy", "z-copy"} {
		r := ocitest.New(t)
		r.Push("ops/"+lacking+":1.0.0", ocitest.Bundle(t, bundle("main", "1.0.0")))
		healthy := push(t, r, "main", "1.0.0")
		r.Break("/"+lacking+"/blobs/", harness.Reply(http.StatusNotFound, `{"errors": [{"code": "BLOB_UNKNOWN"}]}`))
		d := start(t, r.Source("ops", "ops"))
		for range 2 {
			expect(t, d, status.Degraded, "main.v1.0.0")
			if path, found := served(t, d, "main.v1.0.0").BundlePath, findings(d); path != healthy || !strings.HasPrefix(found, "fetch-failed "+lacking) || strings.Count(found, "\n") != 1 {
				t.Errorf("OLM is sent to %s; findings: %s", path, found)
			}
			d.Sync("ops")
		}
	}
}

func TestTagsThatHangDelayNoOtherRepository(t *testing.T) {
	r := ocitest.New(t)
	for _, name := range []string{"beta", "delta", "gamma"} {
		push(t, r, name, "1.0.0")
	}
	d := start(t, r.Source("ops", "ops", "requestTimeout: 1h"))
	image, released := ocitest.Bundle(t, bundle("alpha", "1.0.0")), make(chan struct{})
	for i := range 96 {
		r.Push(fmt.Sprintf("ops/alpha:build-%d", i), image)
	}
	r.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if strings.Contains(request.URL.Path, "/alpha/manifests/") {
			select {
			case <-released:
			case <-request.Context().Done():
			}
		}
		registry.ServeHTTP(w, request)
	})
	push(t, r, "beta", "2.0.0")
	r.Delete("ops/delta:1.0.0")
	again := push(t, r, "gamma", "1.0.0", file("manifests/notes.txt", "pushed again"))
	d.Do(http.MethodPost, "/api/v1/sources/ops/sync")
	harness.Eventually(t, "the others are served while alpha hangs", func() bool {
		all := d.Get("/catalogs/ops/api/v1/all")
		return strings.Contains(all, "beta.v2.0.0") && strings.Contains(all, again) && !strings.Contains(all, "delta")
	})
	close(released)
	d.Settle("ops")
	expect(t, d, status.Succeeded, "alpha.v1.0.0", "beta.v1.0.0", "beta.v2.0.0", "gamma.v1.0.0")
}

func TestARepositoryThatKeepsTimingOutIsLeftToTheNextPoll(t *testing.T) {
	r := ocitest.New(t)
	image := ocitest.Bundle(t, bundle("alpha", "1.0.0"))
	for i := range 96 {
		r.Push(fmt.Sprintf("ops/alpha:build-%d", i), image)
	}
	r.Break("/alpha/manifests/", func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
	d := start(t, r.Source("ops", "ops", "requestTimeout: 1s"))
	if asked := len(ocitest.Matching(r.TakeRequests(), "/manifests/")); asked >= 32 {
		t.Errorf("waited for %d tags", asked)
	}
	harness.Contains(t, findings(d), "the rest wait for the next poll")
	r.SetFault(nil)
	d.Sync("ops")
	expect(t, d, status.Succeeded, "alpha.v1.0.0")
}
