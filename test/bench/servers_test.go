package bench

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	h "catalogsync/test/harness"
)

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }

// server is catalogsync or opm. Both are started, called and measured by the same code.
type server struct {
	*h.Process
	client api.RegistryClient
	conn   *grpc.ClientConn
	// startup is from the exec until the end of the first whole ListBundles.
	startup time.Duration
}

func start(b *testing.B, entries int, launch func() (*h.Process, string)) *server {
	began := time.Now()
	process, address := launch()
	const retry = 5 * time.Millisecond
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.WaitForReady(true)),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: retry, Multiplier: 1, MaxDelay: retry}, MinConnectTimeout: h.Patience}))
	h.Check(b, err)
	s := &server{Process: process, client: api.NewRegistryClient(conn), conn: conn}
	for {
		got, err := list(b, s.client)
		if h.Check(b, err); got == entries {
			s.startup = time.Since(began)
			return s
		} else if got > 0 || time.Since(began) > h.Patience {
			b.Fatalf("ListBundles has %d entries, want %d", got, entries)
		}
		time.Sleep(2 * retry)
	}
}

func (s *server) stop() {
	s.conn.Close()
	s.Stop()
}

// list decodes every message, as OLM does.
func list(b *testing.B, client api.RegistryClient) (entries int, err error) {
	stream, err := client.ListBundles(b.Context(), &api.ListBundlesRequest{})
	for ; err == nil; entries++ {
		if _, err = stream.Recv(); errors.Is(err, io.EOF) {
			return entries, nil
		}
	}
	return entries, err
}

// ours runs catalogsync on a config that sets nothing but the sources and the ports.
type ours struct{ config, grpc, http string }

func newOurs(b *testing.B, sources string) ours {
	o := ours{grpc: "127.0.0.1:" + h.FreePort(b), http: "127.0.0.1:" + h.FreePort(b)}
	o.config = h.WriteConfig(b, "listen: {grpc: '"+o.grpc+"', http: '"+o.http+"'}\nsources:\n"+sources)
	return o
}

func (o ours) start(b *testing.B, entries int) *server {
	return start(b, entries, func() (*h.Process, string) {
		return h.Start(b, exec.CommandContext(b.Context(), h.Binary(), "run", "--config", o.config)), o.grpc
	})
}

// api wraps a running server, for its HTTP routes.
func (o ours) api(s *server) *h.Daemon {
	return &h.Daemon{Process: s.Process, Config: o.config, URL: "http://" + o.http, GRPC: o.grpc}
}

// samples holds the runs of each figure.
type samples map[string][]float64

func (s samples) add(name string, value float64) { s[name] = append(s[name], value) }

func (s samples) quantile(name string, q float64) float64 {
	sorted := slices.Sorted(slices.Values(s[name]))
	return sorted[int(q*float64(len(sorted)))]
}

func (s samples) median(name string) float64 { return s.quantile(name, 0.5) }

func mebibytes(bytes int64) float64 { return float64(bytes) / (1 << 20) }
