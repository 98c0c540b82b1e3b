package promotion

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// runImage has umoci unpack an image as a runtime would, and starts the image's own command, as its user, with those files as the root.
func runImage(t *testing.T, image string) (process *h.Process, root string) {
	dir := t.TempDir()
	layout, bundle := filepath.Join(dir, "layout")+":image", filepath.Join(dir, "bundle")
	h.Exec(t, h.Tool(t, "skopeo", "install the package skopeo"), "--insecure-policy", "copy", "--src-tls-verify=false", "docker://"+image, "oci:"+layout).Expect(t, 0)
	h.Exec(t, h.Tool(t, "umoci", "install the package umoci"), "unpack", "--image", layout, bundle).Expect(t, 0)
	var spec struct {
		Process struct {
			Args, Env []string
			Cwd       string
			User      struct{ UID, GID uint32 }
		}
	}
	data, err := os.ReadFile(filepath.Join(bundle, "config.json"))
	h.Check(t, err)
	h.Check(t, json.Unmarshal(data, &spec))
	root = filepath.Join(bundle, "rootfs")
	// A runtime provides this file.
	h.WriteFile(t, filepath.Join(root, "etc", "hosts"), "127.0.0.1 localhost\n")
	command := exec.CommandContext(t.Context(), spec.Process.Args[0], spec.Process.Args[1:]...)
	command.Env, command.Dir = spec.Process.Env, spec.Process.Cwd
	command.SysProcAttr = &syscall.SysProcAttr{Chroot: root, Credential: &syscall.Credential{Uid: spec.Process.User.UID, Gid: spec.Process.User.GID}}
	return h.Start(t, command), root
}

// The base is the worst that an admin could name: an index, with a catalog and a cache of its own.
func TestOpmRunAsTheImageSaysServesWhatWeServe(t *testing.T) {
	t.Parallel()
	if os.Getuid() != 0 {
		h.Missing(t, "only root can run a program in an image's files")
	}
	r, _ := ocitest.StartDistribution(t)
	r.Push("index:old", indexOf(t, imageOn(t, runtime.GOARCH,
		v1.Config{Entrypoint: []string{"/bin/opm"}, Cmd: []string{"serve", "/configs", "--cache-dir=/var/cache/opm"}, User: "1001"},
		fbctest.ProgramLayer(t, h.Opm(t), "/bin/opm"), indexWithCache(t, "tmp/cache"), indexWithCache(t, "var/cache/opm"))))
	own := newFolder(t).put("cache", "1.0.0", "1.1.0", "1.2.0").put("queue", "0.1.0")
	upstream := h.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.New("mailer", "1.0.0", "2.0.0")))
	d := h.StartDaemon(t, "sources:\n"+own.source("own")+fbctest.PathSource("upstream", upstream)+
		derived("own, upstream", "rules: [{package: cache, block: 1.1.0}]", r.Publish("out/prod", "serveImages: true", "baseImage: "+r.Host+"/index:old")))

	image := awaitPush(t, d, "prod", "")
	// A mirror must be able to keep its digest.
	h.Exec(t, h.Tool(t, "skopeo", "install the package skopeo"), "--insecure-policy", "copy", "--all", "--preserve-digests",
		"--src-tls-verify=false", "--dest-tls-verify=false", "docker://"+image, "docker://"+r.Host+"/mirror/prod:latest").Expect(t, 0)
	opm, root := runImage(t, image)
	opm.Await("serving registry")
	// The port is opm's default, which OLM expects of a CatalogSource's pod.
	client := h.Dial(t, "127.0.0.1:50051", "")
	_, err := h.Drain(client.ListPackages(t.Context(), &api.ListPackageRequest{}, grpc.WaitForReady(true)))
	h.Check(t, err)
	h.Equal(t, "the packages", client.Packages(), []string{"cache", "mailer", "queue"})
	h.AgreeWithOpm(t, d.Dial("prod").ByMetadata(), client.ByMetadata())
	h.Check(t, filepath.WalkDir(root, func(name string, _ fs.DirEntry, err error) error {
		if name = strings.TrimPrefix(name, root); strings.HasPrefix(name, "/tmp/cache") || strings.HasPrefix(name, "/var/cache/opm/") || strings.Contains(name, "stale") {
			t.Errorf("the image still has the base's %s", name)
		}
		return err
	}))
}
