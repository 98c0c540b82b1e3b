package mirror

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// offerByTag puts a bundle in the index that it names by a tag alone. Each call moves the tag to new content.
func (m *mirrored) offerByTag() (own, operand string) {
	operand = m.upstream.Push("operators/app:v1", m.randomImage())
	files := sample.Operator{Name: "app"}.Bundle(sample.Version{Version: "1.0.0"}, "stable")
	for i := range files {
		files[i].Data = bytes.ReplaceAll(files[i].Data, []byte("registry.example.com/samples/app:v1.0.0"), []byte(operand))
	}
	own = m.upstream.Push("bundles/app:v1", ocitest.Bundle(m.t, files))
	p := fbctest.New("app", "1.0.0")
	p.Bundles[0].Image = m.upstream.Host + "/bundles/app:v1"
	m.write(p)
	m.needs["app.v1.0.0"] = []string{own, operand}
	return own, operand
}

func TestAMirrorStopsFollowingATagOnceApprovalIsSet(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	served, _ := m.offerByTag()
	config := synced(t, m.config(m.to()))
	const rule = "rules: [{package: app, approval: always}]"
	h.WriteFile(t, config, m.config(m.to(), rule))
	var moved string
	for range 2 {
		moved, _ = m.offerByTag()
		h.Run(t, 0, "sync", "--config", config, "--recheck")
		h.Equal(t, "the export", bundlesExported(t, config, "prod"), map[string]string{"app.v1.0.0": m.place(served)})
		h.Contains(t, h.Run(t, 0, "pending", "--config", config).Stdout, "its tag has moved")
	}

	_, digest, _ := strings.Cut(moved, "@")
	h.WriteFile(t, config, m.config(m.to(), rule, `approved: [{bundle: app.v1.0.0, content: "`+digest+`"}]`))
	h.Run(t, 0, "sync", "--config", config)
	h.Equal(t, "the export once it is approved", bundlesExported(t, config, "prod"), map[string]string{"app.v1.0.0": m.place(moved)})
}

func TestASaveTakesWhatTheMirrorServesWhereverATagHasMoved(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	own, operand := m.offerByTag()
	config := synced(t, m.config(m.to()))
	m.offerByTag()

	dir := filepath.Join(t.TempDir(), "saved")
	h.Run(t, 0, "save", "--config", config, "--catalog", "prod", "--dir", dir)
	far, _ := ocitest.StartDistribution(t)
	h.Run(t, 0, "load", "--dir", dir, "--to", far.Host, "--insecure")
	loaded := func(image string) string { return far.Host + "/" + strings.Replace(image, ":", "-", 1) }
	files, _ := far.Pull("catalogs/prod:latest")
	h.Equal(t, "the loaded catalog", bundlesOfFBC(t, files), map[string]string{"app.v1.0.0": loaded(own)})
	h.Equal(t, "its operand is there", far.Has(loaded(operand)), true)
}
