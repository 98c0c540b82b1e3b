//go:build node

package node

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/cluster"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// vendor is a registry that has an index and all the images of its operator. Only the mirror is left once it has stopped.
type vendor struct {
	*ocitest.Registry
	in  *installation
	pkg string
}

func (in *installation) newVendor(pkg string, port int) *vendor {
	return &vendor{in: in, pkg: pkg, Registry: ocitest.Start(in.t, func(handler http.Handler) *httptest.Server {
		listener, err := new(net.ListenConfig).Listen(in.t.Context(), "tcp", fmt.Sprint(cluster.NodeAddress, ":", port))
		h.Check(in.t, err)
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
		server.Start()
		return server
	})}
}

// release pushes an index of those versions. As with many real ones, only a bundle's CSV names the image that the operator runs.
func (v *vendor) release(versions ...string) {
	operator, pkg := sample.New(v.pkg, versions...), fbctest.New(v.pkg, versions...)
	for i, version := range operator.Versions {
		v.Push("samples/"+v.pkg+":v"+version.Version, cluster.NewIdleImage(v.in.t))
		files := operator.Bundle(version, "stable")
		for k := range files {
			files[k].Data = bytes.ReplaceAll(files[k].Data, []byte(cluster.RegistryHost), []byte(v.Host))
		}
		pkg.Bundles[i].Image = v.Push("bundles/"+v.pkg+":v"+version.Version, ocitest.Bundle(v.in.t, files))
	}
	v.Push("index:latest", fbctest.ImageOf(v.in.t, pkg))
}

func (v *vendor) source() string {
	return ocitest.Entry("vendor", "type: fbc", "image: "+v.Host+"/index:latest", "insecure: true", "announce: false", pollOften)
}

// useClusterFiles gives containerd the settings that were written for it.
func (in *installation) useClusterFiles(dir string) {
	h.Exec(in.t, "cp", "-R", filepath.Join(dir, "containerd")+"/.", in.ContainerdHosts()).Expect(in.t, 0)
}

func TestAnOperatorInstallsAndUpgradesFromTheMirrorAlone(t *testing.T) {
	in := newInstallation(t)
	// The daemon's NetworkPolicy allows this port.
	v := in.newVendor("mirrored", 8443)
	v.release("1.0.0")
	in.install(v.source() + "catalogs: [{name: prod, sources: [vendor], mirror: {to: " + cluster.RegistryHost + "/olm}}]\n")
	in.awaitServed("prod", "mirrored")
	v.release("1.0.0", "1.1.0")
	h.Eventually(t, "the upgrade is served", func() bool { return strings.Contains(in.get("/catalogs/prod/api/v1/all"), "mirrored.v1.1.0") })
	dir := t.TempDir()
	h.Run(t, 0, "images", "--server", "http://"+in.onlyPod().Status.PodIP+":8080", "--catalog", "prod", "--cluster-files", dir)
	in.useClusterFiles(dir)
	v.Server.Close()

	team := in.subscribe("prod", "mirrored", "startingCSV: mirrored.v1.0.0")
	in.AwaitInstallPlan(t, team, "mirrored.v1.0.0")
	in.AwaitCSV(t, team, "mirrored.v1.1.0")
}

func TestAnOperatorInstallsAndUpgradesAcrossAnAirGap(t *testing.T) {
	in := newInstallation(t)
	v := in.newVendor("carried", 5002)
	config, dir := h.WriteConfig(t, "sources:\n"+v.source()+"catalogs: [{name: prod, sources: [vendor]}]\n"), t.TempDir()
	first, update, receipt := filepath.Join(dir, "first"), filepath.Join(dir, "update"), filepath.Join(dir, "receipt.json")
	save := func(flags ...string) {
		h.Run(t, 0, "sync", "--config", config)
		h.Run(t, 0, append([]string{"save", "--config", config, "--catalog", "prod"}, flags...)...)
	}
	load := func(from string) {
		h.Run(t, 0, "load", "--dir", from, "--to", cluster.RegistryHost+"/gap", "--receipt", receipt, "--cluster-files", dir)
		in.useClusterFiles(dir)
	}
	v.release("1.0.0")
	save("--dir", first)
	load(first)
	v.release("1.0.0", "1.1.0")
	save("--dir", update, "--since", receipt)
	v.Server.Close()

	in.install(ocitest.Entry("prod", "type: fbc", "image: "+cluster.RegistryHost+"/gap/catalogs/prod:latest", pollOften))
	team := in.subscribe("prod", "carried")
	in.AwaitCSV(t, team, "carried.v1.0.0")
	load(update)
	in.AwaitCSV(t, team, "carried.v1.1.0")
}
