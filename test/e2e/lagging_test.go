//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestAReplicaThatLagsPublishesNothingOlderWhenItLeads(t *testing.T) {
	p := deployApart(t, "overlays/ha")
	// Each replica has a registry of its own, so that one can be made to lag. The follower's answers as it did before the release.
	forLeader, forFollower, target := ocitest.New(t), ocitest.New(t), ocitest.New(t)
	start := func(index *ocitest.Registry) *harness.Daemon {
		index.Push("index:latest", fbctest.ImageOf(t, fbctest.New("twin", "1.0.0")))
		return p.start("sources:\n" + fbctest.ImageSource("main", index.Host+"/index:latest", target.Publish("out/main")))
	}
	isPublished := func(bundle string) bool {
		files, _ := target.Pull("out/main:latest")
		return strings.Contains(fmt.Sprint(files), bundle)
	}
	leader := start(forLeader)
	awaitLeader(t, leader)
	follower := start(forFollower)
	harness.Eventually(t, "the follower is ready", func() bool { return isReady(follower) })
	harness.Eventually(t, "the catalog is published", func() bool { return leader.Source("main").Publish.Image != "" })

	forFollower.Break("/", harness.Reply(http.StatusForbidden, ""))
	release := fbctest.ImageOf(t, fbctest.New("twin", "1.0.0", "2.0.0"))
	forLeader.Push("index:latest", release)
	leader.Sync("main")
	harness.Eventually(t, "the release is published", func() bool { return isPublished("twin.v2.0.0") })

	leader.Stop()
	harness.Eventually(t, "the new leader has pushed", func() bool { return follower.Source("main").Publish.Image != "" })
	expectEqual(t, "the release is published", isPublished("twin.v2.0.0"), true)
	harness.Contains(t, follower.Source("main").Publish.Error, "package twin is kept as it was")

	forFollower.SetFault(nil)
	forFollower.Push("index:latest", release)
	harness.Eventually(t, "the new leader has caught up", func() bool { return follower.Source("main").Publish.Error == "" })
	expectEqual(t, "the release is published", isPublished("twin.v2.0.0"), true)
}
