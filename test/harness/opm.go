package harness

import (
	"net"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc"
)

// FreePort returns a loopback port that was free just now, for a server that cannot pick its own.
func FreePort(t testing.TB) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Check(t, err)
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	Check(t, err)
	return port
}

// StartOpm starts `opm serve` on an FBC folder, and returns it with its address. It does not wait.
func StartOpm(t testing.TB, dir, cacheDir string) (*Process, string) {
	t.Helper()
	port := FreePort(t)
	return Start(t, exec.CommandContext(t.Context(), Opm(t), "serve", dir, "--port", port, "--cache-dir", cacheDir, "--cache-enforce-integrity=false",
		"--pprof-addr", "", "--termination-log", filepath.Join(t.TempDir(), "termination"))), "127.0.0.1:" + port
}

// ServeWithOpm returns a client of `opm serve` on an FBC folder, once it answers.
func ServeWithOpm(t testing.TB, dir string) *Client {
	t.Helper()
	opm, address := StartOpm(t, dir, t.TempDir())
	opm.Await("serving registry")
	client := Dial(t, address, "")
	_, err := Drain(client.ListPackages(t.Context(), &api.ListPackageRequest{}, grpc.WaitForReady(true)))
	Check(t, err)
	return client
}
