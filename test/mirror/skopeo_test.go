package mirror

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/archive"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// vendor is the name by which skopeo knows the first registry. It has no port, as the names in real catalogs have none.
const vendor = "registry.example.com"

// site has two real registries, and a folder in which a shell finds catalogsync and skopeo.
type site struct {
	*h.Shell
	t             *testing.T
	first, second *ocitest.Registry
	firstProcess  *h.Process
}

func newSite(t *testing.T) *site {
	s := &site{t: t, Shell: h.NewShell(t, h.Tool(t, "skopeo", "install the package skopeo"))}
	home := t.TempDir()
	s.first, s.firstProcess = ocitest.StartDistribution(t)
	s.second, _ = ocitest.StartDistribution(t)
	settings := filepath.Join(home, ".config", "containers")
	h.WriteFile(t, filepath.Join(settings, "policy.json"), `{"default": [{"type": "insecureAcceptAnything"}]}`)
	h.WriteFile(t, filepath.Join(settings, "registries.conf"), fmt.Sprintf(
		"[[registry]]\nprefix = %q\nlocation = %q\ninsecure = true\n[[registry]]\nlocation = %q\ninsecure = true\n", vendor, s.first.Host, s.second.Host))
	s.Env = append(s.Env, "HOME="+home, "XDG_CONFIG_HOME="+filepath.Dir(settings))
	return s
}

// programLayer stands for an operator's files. The file `name` tells one image from another.
func programLayer(t *testing.T, name string) v1.Layer {
	return ocitest.Layer(t, []archive.File{{Path: "name", Data: []byte(name)}})
}

// atVendor returns the name that catalogs have for an image in the first registry.
func (s *site) atVendor(image string) string { return strings.Replace(image, s.first.Host, vendor, 1) }

// expectMirrored stops the first registry, and pulls each image from its destination. A pull by digest checks that digest.
func (s *site) expectMirrored(listing string, count int) {
	s.t.Helper()
	s.firstProcess.Kill()
	listed := decodeReport(s.t, listing).Images
	h.Equal(s.t, "the number of images", len(listed), count)
	for _, image := range listed {
		if !strings.HasPrefix(image.Destination, s.second.Host+"/") {
			s.t.Fatalf("%s goes to %q, which is not in the second registry", image.Image, image.Destination)
		}
		if files, _ := s.second.Pull(image.Destination); len(files) == 0 {
			s.t.Errorf("%s is empty", image.Destination)
		}
	}
}

// syncAsTheFileSays runs the command in the first line of the skopeo file.
func (s *site) syncAsTheFileSays(file h.Output, wantCommand string) {
	s.t.Helper()
	command, _, _ := strings.Cut(strings.TrimPrefix(file.Stdout, "# "), "\n")
	h.Equal(s.t, "the command", command, wantCommand)
	h.WriteFile(s.t, filepath.Join(s.Dir, "FILE"), file.Stdout)
	s.Run(command)
}

// pushVendorCatalog returns a source whose four images are a bundle, an index of several architectures, and two with a tag.
func (s *site) pushVendorCatalog() string {
	bundle := s.first.Push("team/db-bundle:1", ocitest.Bundle(s.t, bundleFiles()))
	index := s.first.Push("team/db:1", fbctest.MultiArchitecture(s.t, programLayer(s.t, "db")))
	pinned := s.first.Push("other/db:2", ocitest.Image(s.t, nil, programLayer(s.t, "other")))
	s.first.Push("tool:1.10", ocitest.Image(s.t, nil, programLayer(s.t, "tool")))
	return folderSource(s.t, operator("db", s.atVendor(bundle), s.atVendor(index), strings.Replace(s.atVendor(pinned), "@", ":2@", 1), vendor+"/tool:1.10"))
}

func TestSkopeoSyncPutsEachImageUnderThePrefix(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	config, prefix := synced(t, configOf(s.pushVendorCatalog())), s.second.Host+"/mirror"
	s.syncAsTheFileSays(images(t, 0, config, "-o", "skopeo", "--to", prefix), "skopeo sync --all --preserve-digests --scoped --src yaml --dest docker FILE "+prefix)
	s.expectMirrored(images(t, 0, config, "-o", "json", "--to", prefix).Stdout, 4)
}

func TestSkopeoSyncCopiesFromARegistryWithAPortAndNoTLS(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	files := bundleFiles()
	operand := s.first.Push("ops/db:1", ocitest.Image(t, nil, programLayer(t, "db")))
	for i, file := range files {
		files[i].Data = []byte(strings.ReplaceAll(string(file.Data), vendor+"/samples/db:v1.0.0", operand))
	}
	s.first.Push("ops/db-bundle:1", ocitest.Bundle(t, files))
	config, prefix := synced(t, configOf(s.first.Source("up", "ops"), s.first.Host+"/ops", s.second.Host+"/mirror")), s.second.Host+"/mirror"
	s.syncAsTheFileSays(images(t, 0, config, "-o", "skopeo"), "skopeo sync --all --preserve-digests --src yaml --dest docker FILE "+prefix)
	s.expectMirrored(images(t, 0, config, "-o", "json").Stdout, 2)
}
