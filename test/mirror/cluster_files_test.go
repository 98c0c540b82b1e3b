package mirror

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func readFile(t *testing.T, elements ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(elements...))
	h.Check(t, err)
	return string(data)
}

func TestContainerdIsSentOnlyWhereAPrefixLeads(t *testing.T) {
	t.Parallel()
	source := folderSource(t, operator("db", "r.example.com/team/db"+digest("1"), "r.example.com/tool:1.0", "nginx"))
	config, dir := synced(t, configOf(source, "r.example.com/team", "team.example.com")), t.TempDir()
	output := images(t, 0, config, "--to", "m.example.com/olm", "--cluster-files", dir)
	expectLines(t, "the files", strings.ReplaceAll(output.Stdout, dir+"/", ""),
		"containerd/docker.io/hosts.toml", "containerd/r.example.com/hosts.toml", "idms.yaml", "itms.yaml", "registries.conf")
	h.Equal(t, "the settings", readFile(t, dir, "containerd/r.example.com/hosts.toml"), `# For /etc/containerd/certs.d/r.example.com/hosts.toml

[host."https://m.example.com/v2/olm/r.example.com"]
capabilities = ["pull", "resolve"]
override_path = true
`)
	h.Contains(t, warnings(output, "containerd-layout")[0], "r.example.com/team/db")
	h.Contains(t, readFile(t, dir, "itms.yaml"), "source: docker.io/library/nginx\n", "- m.example.com/olm/r.example.com/tool\n")
	h.Contains(t, images(t, 2, config, "--cluster-files", dir).Stderr, "have no destination")
}

// skopeo reads the file with the library that CRI-O uses.
func TestTheSettingsForCRIOLeadToTheMirror(t *testing.T) {
	t.Parallel()
	skopeo := h.Tool(t, "skopeo", "install the package skopeo")
	vendor, mirror := ocitest.New(t), ocitest.New(t)
	copied := mirror.Push("olm/team/db:1", ocitest.Image(t, nil, programLayer(t, "db")))
	_, sum, _ := strings.Cut(copied, "@")
	byDigest, byTag := vendor.Host+"/team/db@"+sum, vendor.Host+"/team/db:1"
	text := configOf(folderSource(t, operator("db", "r.example.com/bundle"+digest("1"), byDigest, byTag)), vendor.Host, mirror.Host+"/olm")
	config, dir := h.WriteConfig(t, text+"registries: [{host: '"+mirror.Host+"', insecure: true}]\n"), t.TempDir()
	h.Run(t, 0, "sync", "--config", config)
	images(t, 0, config, "--to", "m.example.com", "--cluster-files", dir)
	for _, image := range []string{byDigest, byTag} {
		manifest := h.Exec(t, skopeo, "--registries-conf", filepath.Join(dir, "registries.conf"), "inspect", "--raw", "docker://"+image).Expect(t, 0)
		h.Contains(t, manifest.Stdout, `"layers"`)
	}
}
