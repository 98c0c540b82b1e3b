package cluster

import (
	"os/exec"
	"runtime"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// The images that a node's registry starts with.
const (
	// IdleImage has busybox, and sleeps.
	IdleImage = RegistryHost + "/tools/idle:latest"
	// OpmImage has what OLM needs of upstream's image of that name: opm, and the probe for its pod.
	OpmImage  = RegistryHost + "/tools/opm:latest"
	utilImage = RegistryHost + "/tools/util:latest"
)

// PushIdleImage pushes an image that sleeps, which also stands for a sample operator's program.
func (c *Cluster) PushIdleImage(t testing.TB, name string) {
	t.Helper()
	ocitest.At(t, RegistryHost).Push(name, NewIdleImage(t))
}

// NewIdleImage returns the image that PushIdleImage pushes.
func NewIdleImage(t testing.TB) v1.Image {
	t.Helper()
	return newImage(t, []string{"/bin/busybox", "sleep", "86400"}, program(t, "busybox", "/bin/busybox"))
}

func (c *Cluster) pushUnpackImages(t testing.TB) {
	t.Helper()
	pushImage(t, utilImage, nil, program(t, "busybox", "/bin/cp"), program(t, "cpb", "/bin/cpb"))
	layers := []v1.Layer{program(t, "opm", "/bin/opm"), fbctest.Layer(t, []fbctest.Member{fbctest.Temporary()})}
	// Only a CatalogSource's pod needs the probe, and the short run of the tests has none.
	if probe, err := exec.LookPath("grpc-health-probe"); err == nil {
		layers = append(layers, fbctest.ProgramLayer(t, probe, "/bin/grpc_health_probe"))
	}
	pushImage(t, OpmImage, []string{"/bin/opm"}, layers...)
}

func program(t testing.TB, name, at string) v1.Layer {
	return fbctest.ProgramLayer(t, harness.Tool(t, name, nodeHint), at)
}

func pushImage(t testing.TB, name string, entrypoint []string, layers ...v1.Layer) {
	t.Helper()
	ocitest.At(t, RegistryHost).Push(name, newImage(t, entrypoint, layers...))
}

func newImage(t testing.TB, entrypoint []string, layers ...v1.Layer) v1.Image {
	t.Helper()
	image := ocitest.Image(t, nil, layers...)
	file, err := image.ConfigFile()
	harness.Check(t, err)
	file = file.DeepCopy()
	file.OS, file.Architecture, file.Config = "linux", runtime.GOARCH, v1.Config{Entrypoint: entrypoint, User: "1001", Env: []string{"PATH=/bin"}}
	image, err = mutate.ConfigFile(image, file)
	harness.Check(t, err)
	return image
}
