package mirror

import (
	"path/filepath"
	"slices"
	"testing"

	d "catalogsync/test/dumptest"
	h "catalogsync/test/harness"
)

func TestPruneSparesWhatClustersRun(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	shared, borrowed := m.upstream.Push("operands/shared:1", m.randomImage()), m.upstream.Push("operands/borrowed:1", m.randomImage())
	m.offer("app", one("1.0.0"), shared)
	config := synced(t, "retention: 0s\n"+m.config(m.to()))
	// The shared image is there already when 1.1.0 comes to need it.
	m.offer("app", []string{"1.1.0", "1.2.0"}, shared)
	h.Run(t, 0, "sync", "--config", config)
	m.offer("app", []string{"1.3.0", "1.4.0", "1.5.0"}, borrowed)
	h.Run(t, 0, "sync", "--config", config)
	m.offer("app", one("2.0.0"))
	h.Run(t, 0, "sync", "--config", config)

	upgrading := d.Subscription("app", "prod", "app", "app.v2.0.0").With("status.currentCSV", "app.v1.2.0")
	plan := func(version, phase string) d.Object {
		return d.Parse(`{apiVersion: operators.coreos.com/v1alpha1, kind: InstallPlan, metadata: {namespace: app, name: %q},
  spec: {clusterServiceVersionNames: [app.v%[1]s]}, status: {phase: %s}}`, version, phase)
	}
	other := d.Installed("vendor", "other", "1.0.0")
	other[1].With("spec.relatedImages", []d.Object{{"image": m.place(borrowed)}})
	own := func(versions ...string) (images []string) {
		for _, version := range versions {
			images = append(images, m.needs["app.v"+version][:2]...)
		}
		return images
	}
	m.expectPruned([]string{"--config", config, d.Flag(t, "a", append(other, d.Extension("app", "1.1.0"))...)}, own("1.0.0", "1.2.0", "1.3.0", "1.4.0", "1.5.0")...)

	clusters := []string{
		d.Flag(t, "v0", d.Installed("prod", "app", "1.0.0")...), d.Flag(t, "v1", d.Extension("app", "1.1.0")),
		d.Flag(t, "planning", upgrading, plan("1.3.0", "RequiresApproval"), plan("1.4.0", "Complete")),
	}
	cut := "--cluster=cut=" + h.WriteFile(t, filepath.Join(t.TempDir(), "cut.yaml"), d.YAML(other...)[:100])
	refused := h.Run(t, 1, append([]string{"prune", "--config", config, "--catalog", "prod", "--delete", cut}, clusters...)...)
	h.Contains(t, refused.Stderr, "nothing is pruned", "cannot read cluster cut")

	unset := h.Exec(t, "env", "KUBECONFIG="+filepath.Join(t.TempDir(), "none"), "KUBERNETES_SERVICE_HOST=", h.Binary(),
		"prune", "--config", config, "--catalog", "prod", "--delete", "--kubeconfig=").Expect(t, 1)
	h.Contains(t, unset.Stderr, "nothing is pruned")

	daemon := h.StartDaemonAt(t, config)
	daemon.Settle("up")
	m.expectPruned(append([]string{"--server", daemon.URL}, clusters...), own("1.4.0", "1.5.0")...)
	m.expectPruned(append([]string{"--server", daemon.URL, "--delete"}, clusters...), own("1.4.0", "1.5.0")...)
	for _, image := range slices.Concat(own("1.0.0", "1.1.0", "1.2.0", "1.3.0"), []string{shared, borrowed}) {
		h.Check(t, m.pull(m.place(image)))
	}
	h.Equal(t, "the mirror has what nobody runs", m.has(own("1.4.0")[0]), false)
}
