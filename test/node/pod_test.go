//go:build node

package node

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"catalogsync/internal/status"
	"catalogsync/test/cluster"
	h "catalogsync/test/harness"
)

// processFolder returns the folder in /proc of the daemon, which is the node's only one.
func processFolder(t *testing.T) string {
	commands, err := filepath.Glob("/proc/[0-9]*/cmdline")
	h.Check(t, err)
	for _, file := range commands {
		if command, _ := os.ReadFile(file); strings.HasPrefix(string(command), "catalogsync\x00run") {
			return filepath.Dir(file)
		}
	}
	t.Fatal("no daemon is running")
	return ""
}

func TestThePod(t *testing.T) {
	in := newInstallation(t)
	in.push("cache", "1.0.0")
	in.apps.PushOperator("private", "1.0.0", in.push("mailer", "1.0.0"))
	answer := make(chan struct{})
	in.apps.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		select {
		case <-answer:
			registry.ServeHTTP(w, request)
		case <-request.Context().Done():
		}
	})
	in.apply(h.Root(), todaysTag, ".", in.apps.Source("main"))

	h.Eventually(t, "the readiness probe fails, while the first poll hangs", func() bool {
		return strings.Contains(in.Kubectl(t, "-n", namespace, "get", "events").Stdout, "Readiness probe failed: HTTP probe failed with statuscode: 503")
	})
	close(answer)
	in.awaitRollout("deployment")
	in.awaitServed("main", "cache", "mailer")
	pod, process := in.onlyPod(), processFolder(t)

	if err := os.WriteFile(filepath.Join(process, "root", "stray"), nil, 0o600); !errors.Is(err, syscall.EROFS) {
		t.Errorf("a write to the pod's root gives %v", err)
	}
	store, err := os.Stat(filepath.Join(in.VolumeOf(t, namespace, "catalogsync"), "data"))
	h.Check(t, err)
	h.Equal(t, "the store's owner", store.Sys().(*syscall.Stat_t).Uid, 65532)

	// The new source's token is in a Secret, which is the last of the daemon's rights to be used.
	in.Kubectl(t, "-n", namespace, "create", "secret", "generic", "quay", "--from-literal=token=basic dTpw")
	in.apply(h.Root(), todaysTag, ".", in.apps.Source("main", "exclude: mailer")+in.apps.Source("private", "authorizationToken: {secretName: quay}"))
	in.awaitServed("private", "mailer")
	in.awaitServed("main", "cache")
	h.Equal(t, "the pod after the reload", in.onlyPod().UID, pod.UID)
	in.awaitStatus("the daemon has met no problem", func(s status.Status) bool { return len(s.Kubernetes.Problems) == 0 && s.ConfigError == "" })
	requests := in.Account(t, namespace, "catalogsync").Requests(t)
	for _, request := range requests {
		if request.ResponseStatus.Code == http.StatusForbidden {
			t.Errorf("the RBAC in deploy/ forbids %s %s", request.Verb, request.RequestURI)
		}
	}
	if len(requests) == 0 {
		t.Error("the audit log has no request of the daemon's")
	}
}

func TestAPushBecomesARunningOperator(t *testing.T) {
	in := newInstallation(t)
	in.push("cache", "1.0.0")
	in.install(in.apps.Source("main", pollOften) + in.pushBundles("queue", "1.0.0"))
	inline, byImage := in.subscribe("main", "cache"), in.subscribe("images", "queue")
	in.AwaitCSV(t, inline, "cache.v1.0.0")
	in.AwaitCSV(t, byImage, "queue.v1.0.0")

	in.push("cache", "1.0.0", "1.1.0")
	in.pushBundles("queue", "1.0.0", "1.1.0")
	in.AwaitCSV(t, inline, "cache.v1.1.0")
	in.AwaitCSV(t, byImage, "queue.v1.1.0")
	unpacked := func(team, csv string) bool {
		return strings.Contains(in.AwaitInstallPlan(t, team, csv).Field("status", "bundleLookups"), cluster.RegistryHost)
	}
	h.Equal(t, "whether OLM unpacked an image, for each", []bool{unpacked(inline, "cache.v1.1.0"), unpacked(byImage, "queue.v1.1.0")}, []bool{false, true})
}
