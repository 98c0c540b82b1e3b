package signatures

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

var attestationEntry = v1.Descriptor{
	Platform:    &v1.Platform{OS: "unknown", Architecture: "unknown"},
	Annotations: map[string]string{"vnd.docker.reference.type": "attestation-manifest"},
}

// pushIndex pushes an index of two platforms and an attestation. It returns the index and the platforms, by digest.
func (s scene) pushIndex(tag string) (index string, platforms []string) {
	var images v1.ImageIndex = empty.Index
	for _, architecture := range []string{"amd64", "arm64"} {
		entry := v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}
		image := mutate.Annotations(s.image("1.0.0"), map[string]string{"built-for": architecture}).(v1.Image)
		platforms = append(platforms, s.Push(tag, image))
		images = mutate.AppendManifests(images, mutate.IndexAddendum{Add: image, Descriptor: entry})
	}
	images = mutate.AppendManifests(images, mutate.IndexAddendum{Add: s.image("6.6.6"), Descriptor: attestationEntry})
	return s.Push(tag, images), platforms
}

func (s scene) followsBundles() bool { return s.kind.name == kinds[0].name }

func (s scene) latest() string {
	if s.followsBundles() {
		return "ops/db:latest"
	}
	return "ops/index:latest"
}

func (s scene) image(version string) v1.Image {
	if s.followsBundles() {
		return ocitest.Bundle(s.t, sample.Operator{Name: "db"}.Bundle(sample.Version{Version: version}, "stable"))
	}
	return ocitest.Image(s.t, map[string]string{fbctest.ConfigsLabel: "/configs"}, fbctest.ConfigsLayer(s.t, fbctest.New("db", version).File()))
}

func TestAnIndexCountsAsSignedOnceEachPlatformIs(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		_, platforms := s.pushIndex(s.latest())
		s.Sign(s.key, ocitest.SigTag, platforms[0])
		d := s.start()
		expect(t, d, d.Source("ops"), "", "unsigned-image")
		_, unsigned, _ := strings.Cut(platforms[1], "@")
		h.Contains(t, d.Source("ops").Findings[0].Message, unsigned)

		s.Sign(s.key, ocitest.SigstoreBundle, platforms[1])
		expect(t, d, d.Sync("ops"), "db.v1.0.0")
		s.Break("/v2/", refusal)
		d = d.Restart()
		h.Equal(t, "the head after a restart with no registry", d.Head("ops", "db"), "db.v1.0.0")
		d.Reload(s.config(ocitest.Verify(ocitest.NewKey(t).File)))
		h.Equal(t, "the head under another key", d.Head("ops", "db"), "")
	})
}

func TestAnUnsignedAttestationDoesNotStandInForSignedPlatforms(t *testing.T) {
	forEachKind(t, func(t *testing.T, s scene) {
		_, platforms := s.pushIndex(s.latest())
		for _, platform := range platforms {
			s.Sign(s.key, ocitest.SigTag, platform)
			s.Delete(platform)
		}
		h.Equal(t, "the head", s.start().Head("ops", "db"), "")
	})
}

// opm checks signatures with the library that CRI-O and catalogd use.
func TestTheDocumentedCommandSatisfiesAClustersPolicy(t *testing.T) {
	t.Parallel()
	s, c := scene{ocitest.New(t), t, kinds[1], nil}, newCosign(t)
	index, _ := s.pushIndex("ops/index:candidate")
	repository, digest, _ := strings.Cut(index, "@")
	manual, err := os.ReadFile("../../docs/guides/signatures.md")
	h.Check(t, err)
	command := regexp.MustCompile(`cosign sign --key (?:.*\\\n)*.*`).Find(manual)
	c.Env = append(c.Env, "REPOSITORY="+repository, "DIGEST="+digest)
	c.Run("cp ours.key cosign.key; " + string(command))

	key := filepath.Join(c.Dir, "ours.pub")
	settings := filepath.Join(c.Dir, ".config", "containers")
	h.WriteFile(t, filepath.Join(settings, "policy.json"), fmt.Sprintf(`{"default": [{"type": "sigstoreSigned", "keyPath": %q}]}`, key))
	h.WriteFile(t, filepath.Join(settings, "registries.d", "default.yaml"), "default-docker: {use-sigstore-attachments: true}")
	render := func(image string) (string, error) {
		opm := exec.CommandContext(t.Context(), h.Opm(t), "render", "--use-http", image)
		opm.Env = []string{"HOME=" + c.Dir, "TMPDIR=" + t.TempDir()}
		output, err := opm.CombinedOutput()
		return string(output), err
	}
	for _, image := range []string{repository + ":candidate", index} {
		if output, err := render(image); err != nil {
			t.Errorf("the policy refuses %s: %s", image, output)
		}
	}
	unsigned, _ := render(s.push("2.0.0"))
	h.Contains(t, unsigned, "no signature exists")

	d := h.StartDaemon(t, "sources:\n"+fbctest.ImageSource("ops", index, signedAs(key, repository+":candidate")))
	expect(t, d, d.Settle("ops"), "db.v1.0.0")
}
