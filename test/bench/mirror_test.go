package bench

import (
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/sync/errgroup"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

const (
	mirroredOperators        = 100
	ownSize, baseSize        = 2 << 20, 8 << 20
	sourceDelay, mirrorDelay = 50 * time.Millisecond, 5 * time.Millisecond
	mirrorRuns               = 3
)

// farRegistry is docker-registry behind a proxy that delays its replies, and counts.
type farRegistry struct {
	*ocitest.Registry
	process *h.Process
	// host is the proxy's.
	host             string
	requests, served atomic.Int64
}

type countingBody struct {
	io.ReadCloser
	count *atomic.Int64
}

func (c countingBody) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.count.Add(int64(n))
	return n, err
}

func startFarRegistry(b *testing.B, delay time.Duration) *farRegistry {
	r := &farRegistry{}
	r.Registry, r.process = ocitest.StartDistribution(b)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.Host})
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.ModifyResponse = func(response *http.Response) error {
		r.requests.Add(1)
		response.Body = countingBody{response.Body, &r.served}
		time.Sleep(delay)
		return nil
	}
	server := httptest.NewServer(proxy)
	b.Cleanup(server.Close)
	r.host = server.Listener.Addr().String()
	return r
}

// noiseLayer does not compress, and is made again each time that it is read.
func noiseLayer(b *testing.B, label string, size int64) v1.Layer {
	var seed [32]byte
	copy(seed[:], label)
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(io.LimitReader(rand.NewChaCha8(seed), size)), nil
	}, tarball.WithCompressionLevel(gzip.NoCompression))
	h.Check(b, err)
	return layer
}

// vendor is a source registry, and the catalog that names its images.
type vendor struct {
	*farRegistry
	b        *testing.B
	packages []*fbctest.Package
	images   []string
}

func newVendor(b *testing.B, operators int, own int64) *vendor {
	v := &vendor{farRegistry: startFarRegistry(b, sourceDelay), b: b, packages: make([]*fbctest.Package, operators)}
	// A layer that is read from the registry is mounted by the pushes that follow.
	var bases []v1.Layer
	for i := range 3 {
		base := noiseLayer(b, fmt.Sprint("base", i), baseSize)
		v.Push(fmt.Sprint("bases:", i), ocitest.Image(b, nil, base))
		layers, err := v.Platforms(fmt.Sprint("bases:", i))[0].Layers()
		h.Check(b, err)
		bases = append(bases, layers[0])
	}
	var group errgroup.Group
	group.SetLimit(4)
	for i := range operators {
		group.Go(func() error {
			v.packages[i] = v.pushOperator(fmt.Sprint("op", i), bases[i%len(bases)], own, "1.0.0")
			return nil
		})
	}
	h.Check(b, group.Wait())
	for _, p := range v.packages {
		for _, related := range p.Bundles[0].RelatedImages {
			v.images = append(v.images, related.Image)
		}
	}
	return v
}

func (v *vendor) pushOperator(pkg string, base v1.Layer, own int64, versions ...string) *fbctest.Package {
	p := fbctest.New(pkg, versions...)
	push := func(repository, version string, image v1.Image) string {
		return strings.Replace(v.Push(repository+pkg+":"+version, image), v.Host, v.host, 1)
	}
	for i, version := range versions {
		bundle := push("bundles/", version, ocitest.Bundle(v.b, sample.Operator{Name: pkg}.Bundle(sample.Version{Version: version}, "stable")))
		program := push("operators/", version, ocitest.Image(v.b, nil, base, noiseLayer(v.b, pkg+" "+version, own)))
		p.Bundles[i].Image, p.Bundles[i].RelatedImages = bundle, []fbctest.RelatedImage{{Name: "operator", Image: program}, {Image: bundle}}
	}
	return p
}

// config returns one whose catalog is mirrored, unless the mirror is nil. Its source is the folder `catalog` beside it.
func (v *vendor) config(mirror *farRegistry) string {
	registries, section := fmt.Sprintf("{host: %q, insecure: true}", v.host), ""
	if mirror != nil {
		registries += fmt.Sprintf(", {host: %q, insecure: true}", mirror.host)
		section = fmt.Sprintf(", mirror: {to: %s/olm}", mirror.host)
	}
	config := h.WriteConfig(v.b, fmt.Sprintf("registries: [%s]\ncatalogs: [{name: prod, sources: [up]%s}]\nsources:\n%s",
		registries, section, fbctest.PathSource("up", "catalog")))
	v.writeCatalog(config)
	return config
}

func (v *vendor) writeCatalog(config string) {
	h.WriteFiles(v.b, filepath.Join(filepath.Dir(config), "catalog"), fbctest.Files(v.packages...))
}

func (v *vendor) placeOf(image string, mirror *farRegistry) string {
	return mirror.host + "/olm/" + strings.ReplaceAll(v.host, ":", "-") + strings.TrimPrefix(image, v.host)
}

func (v *vendor) each(parallel int, copyTo func(from, to string) error, mirror *farRegistry) {
	var group errgroup.Group
	group.SetLimit(parallel)
	for _, image := range v.images {
		group.Go(func() error {
			return copyTo(image, strings.Replace(v.placeOf(image, mirror), "@sha256:", ":digest-", 1))
		})
	}
	h.Check(v.b, group.Wait())
}

func (v *vendor) bySkopeo(mirror *farRegistry) {
	skopeo := h.Tool(v.b, "skopeo", "install the package skopeo")
	v.each(4, func(from, to string) error {
		return exec.CommandContext(v.b.Context(), skopeo, "copy", "--insecure-policy", "--quiet", "--all", "--preserve-digests",
			"--src-tls-verify=false", "--dest-tls-verify=false", "docker://"+from, "docker://"+to).Run()
	}, mirror)
}

func (v *vendor) byPusher(mirror *farRegistry) {
	puller, err := remote.NewPuller(remote.WithJobs(16))
	h.Check(v.b, err)
	pusher, err := remote.NewPusher(remote.WithJobs(16))
	h.Check(v.b, err)
	v.each(16, func(from, to string) error {
		source, _ := name.ParseReference(from) // They were made here.
		destination, _ := name.ParseReference(to)
		image, err := puller.Get(v.b.Context(), source)
		if err != nil {
			return err
		}
		return pusher.Push(v.b.Context(), destination, image)
	}, mirror)
}

func (v *vendor) expectMirrored(mirror *farRegistry) {
	for _, image := range v.images {
		if place := strings.TrimPrefix(v.placeOf(image, mirror), mirror.host+"/"); !mirror.Has(place) {
			v.b.Fatalf("the mirror lacks %s", place)
		}
	}
}

// BenchmarkMirror copies 200 images into an empty registry with each program in turn.
func BenchmarkMirror(b *testing.B) {
	v, got := newVendor(b, mirroredOperators, ownSize), samples{}
	programs := []struct {
		name string
		run  func(*farRegistry)
	}{
		{"skopeo", v.bySkopeo},
		{"Pusher", v.byPusher},
		{"catalogsync", func(mirror *farRegistry) { h.Run(b, 0, "sync", "--config", v.config(mirror)) }},
	}
	for range mirrorRuns {
		for _, program := range programs {
			mirror, began := startFarRegistry(b, mirrorDelay), time.Now()
			v.requests.Store(0)
			v.served.Store(0)
			program.run(mirror)
			got.add(program.name, time.Since(began).Seconds())
			fmt.Printf("%s: %.1f s, %d requests to the source for %.0f MiB, and %d to the mirror, which took %.1f s of CPU\n", program.name,
				time.Since(began).Seconds(), v.requests.Load(), mebibytes(v.served.Load()), mirror.requests.Load(), h.CPUTime(b, mirror.process.PID()).Seconds())
			v.expectMirrored(mirror)
			mirror.process.Kill()
		}
	}
	reportRatios(b.Name(), got, []ratio{{"against skopeo", "catalogsync", "skopeo", "s", 0.35}, {"against Pusher", "catalogsync", "Pusher", "s", 0.9}})
}

// BenchmarkMirrorUpdate counts what a second run and a new version cost, in a mirror and in a folder.
func BenchmarkMirrorUpdate(b *testing.B) {
	v, mirror := newVendor(b, mirroredOperators, ownSize), startFarRegistry(b, mirrorDelay)
	config, plain := v.config(mirror), v.config(nil)
	full, update, receipt := b.TempDir(), b.TempDir(), filepath.Join(b.TempDir(), "receipt.json")
	measure := func(what string, args ...string) {
		v.requests.Store(0)
		v.served.Store(0)
		began := time.Now()
		h.Run(b, 0, args...)
		fmt.Printf("%s: %.1f s, %d requests to the source for %.2f MiB\n", what, time.Since(began).Seconds(), v.requests.Load(), mebibytes(v.served.Load()))
	}
	measure("\nthe first sync", "sync", "--config", config)
	measure("a second sync", "sync", "--config", config)
	h.Run(b, 0, "sync", "--config", plain)
	measure("save", "save", "--config", plain, "--catalog", "prod", "--dir", full)
	measure("load", "load", "--insecure", "--dir", full, "--to", mirror.host+"/loaded", "--receipt", receipt)

	v.packages[0] = v.pushOperator("op0", noiseLayer(b, "base0", baseSize), ownSize, "1.0.0", "1.1.0")
	v.writeCatalog(config)
	v.writeCatalog(plain)
	measure("a sync with one new version", "sync", "--config", config)
	h.Run(b, 0, "sync", "--config", plain)
	measure("save --since", "save", "--config", plain, "--catalog", "prod", "--dir", update, "--since", receipt)
	measure("its load", "load", "--insecure", "--dir", update, "--to", mirror.host+"/loaded")
	fmt.Printf("the folder has %.2f MiB, and the update's %.2f MiB\n", mebibytes(folderSize(b, full)), mebibytes(folderSize(b, update)))
}

func folderSize(b *testing.B, dir string) (size int64) {
	h.Check(b, filepath.Walk(dir, func(_ string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return err
	}))
	return size
}

// BenchmarkMirrorMemory compares a sync's peak with that of the same sync with no mirror.
func BenchmarkMirrorMemory(b *testing.B) {
	for what, source := range map[string]func() *vendor{
		"a layer of 2 GiB": func() *vendor { return newVendor(b, 1, 2<<30) },
		// What a layer costs does not depend on its size, so these are small.
		"ten times the images": func() *vendor { return newVendor(b, 10*mirroredOperators, 128<<10) },
	} {
		v, mirror := source(), startFarRegistry(b, mirrorDelay)
		without, with := peakOfSync(b, v.config(nil)), peakOfSync(b, v.config(mirror))
		v.expectMirrored(mirror)
		fmt.Printf("\n%s: a peak of %.0f MiB, and of %.0f MiB with no mirror; the target is at most 64 MiB more\n", what, with, without)
	}
}

// peakOfSync watches the process, since the peak that the kernel gives at its end may be that of its parent.
func peakOfSync(b *testing.B, config string) (peak float64) {
	sync := h.Start(b, exec.CommandContext(b.Context(), h.Binary(), "sync", "--config", config))
	for ; !sync.Exited(); time.Sleep(2 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", sync.PID())) // It may just have ended.
		if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
			kibibytes, _ := strconv.ParseFloat(strings.Fields(rest)[0], 64)
			peak = kibibytes / 1024
		}
	}
	return peak
}
