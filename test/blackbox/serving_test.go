package blackbox

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	grpcstatus "google.golang.org/grpc/status"

	"catalogsync/catalog"
	"catalogsync/internal/demo/sample"
	h "catalogsync/test/harness"
)

// watched is a connection that is kept up as OLM keeps its own.
type watched struct {
	api.RegistryClient
	conn   *grpc.ClientConn
	mu     sync.Mutex
	dials  int
	failed bool
}

func watch(t *testing.T, daemon *h.Daemon, name string) *watched {
	w := new(watched)
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.dials++
		return new(net.Dialer).DialContext(ctx, "tcp", daemon.GRPC)
	}
	// Fixed windows keep a stream that is not read from being buffered whole.
	conn, err := grpc.NewClient("passthrough:///"+name+".olm.svc:50051", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(dial), grpc.WithStaticStreamWindowSize(1<<16), grpc.WithStaticConnWindowSize(1<<20))
	h.Check(t, err)
	t.Cleanup(func() { conn.Close() })
	w.RegistryClient, w.conn = api.NewRegistryClient(conn), conn
	go func() {
		for state := conn.GetState(); ; state = conn.GetState() {
			w.mu.Lock()
			w.failed = w.failed || state == connectivity.TransientFailure
			w.mu.Unlock()
			if conn.Connect(); !conn.WaitForStateChange(t.Context(), state) {
				return
			}
		}
	}()
	w.call(t)
	return w
}

// call makes a round trip, by which time any GOAWAY sent before it has arrived.
func (w *watched) call(t *testing.T) {
	_, err := h.Drain(w.ListPackages(t.Context(), &api.ListPackageRequest{}))
	h.Check(t, err)
}

func (w *watched) connections() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dials
}

func (w *watched) awaitReconnect(t *testing.T, connections int) {
	t.Helper()
	h.Eventually(t, "the connection is READY again", func() bool { return w.connections() >= connections && w.conn.GetState() == connectivity.Ready })
	w.mu.Lock()
	defer w.mu.Unlock()
	equal(t, "TRANSIENT_FAILURE was seen", w.failed, false)
}

// pushBulk adds more than any buffer between the daemon and a client holds.
func pushBulk(registry *h.Registry) {
	for i := range 8 {
		registry.Push(fmt.Sprint(ns, "/a", i), "1.0.0", withLargeCRD(sample.New(fmt.Sprint("a", i), "1.0.0"), 900_000))
	}
}

// OLM 1753
func TestAChangeCyclesItsCatalogsConnectionsOnly(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	pushBulk(registry)
	daemon := h.StartDaemon(t, configFor(registry)+"catalogs:\n  - {name: only-a, sources: [ops], packages: a}\n  - {name: only-b, sources: [ops], packages: b}\n")
	daemon.Settle(ns)
	idle, streaming, onlyA, onlyB := watch(t, daemon, ns), watch(t, daemon, ns), watch(t, daemon, "only-a"), watch(t, daemon, "only-b")
	stream, err := streaming.ListBundles(t.Context(), &api.ListBundlesRequest{})
	h.Check(t, err)
	_, err = stream.Recv()
	h.Check(t, err)

	registry.Delete(ns + "/b")
	daemon.Sync(ns)
	for _, w := range []*watched{idle, streaming, onlyB} {
		w.awaitReconnect(t, 2)
	}
	equal(t, "artifacts while the stream is stalled, the one that it has yet to send among them", storedArtifacts(t, daemon), 10)

	rest, err := h.Drain(stream, nil)
	h.Check(t, err)
	equal(t, "the old stream's length and end", fmt.Sprint(len(rest), rest[len(rest)-1].CsvName), "9b.v1.0.0")
	// OLM may have cached that stream after the first eviction, so it gets a second.
	streaming.awaitReconnect(t, 3)
	onlyA.call(t)
	equal(t, "connections to the unchanged catalog", onlyA.connections(), 1)
}

// OLM 3733, operator-courier 153
func TestIdlePollsDoNothing(t *testing.T) {
	h.Long(t)
	t.Parallel()
	registry := registryWithAB(t)
	setting, _ := withToken(t, registry)
	daemon := start(t, registry, setting, "registryPoll: {interval: 1s}")
	w, digest := watch(t, daemon, ns), daemon.Catalog(ns).Digest
	polls := func() int { return int(daemon.Metric(`catalogsync_syncs_total{result="unchanged",source="ops"}`)) }
	registry.TakeRequests()
	before := polls()
	h.Eventually(t, "ten polls have passed", func() bool { return polls() >= before+10 })
	requests := registry.TakeRequests()
	if len(requests) > polls()-before+2 { // One may be under way at either end.
		t.Errorf("%d requests in %d polls", len(requests), polls()-before)
	}
	equal(t, "the requests", slices.Compact(requests), []string{"GET /cnr/api/v1/packages?namespace=ops"})

	registry.Push(ns+"/a", "2.0.0", sample.Pack("a-x7k2p9", sample.New("a", "1.0.0").Files()))
	daemon.Sync(ns)
	equal(t, "downloads of the equal files", countRequests(registry.TakeRequests(), "/blobs/"), 1)
	equal(t, "the digest", daemon.Catalog(ns).Digest, digest)
	equal(t, "updates", daemon.Metric(`catalogsync_syncs_total{result="updated",source="ops"}`), 1)
	w.call(t)
	equal(t, "connections", w.connections(), 1)
}

func TestAClientThatStopsReadingBlocksNothing(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	pushBulk(registry)
	daemon := start(t, registry)
	stream, err := watch(t, daemon, ns).ListBundles(t.Context(), &api.ListBundlesRequest{})
	h.Check(t, err)
	_, err = stream.Recv()
	h.Check(t, err)
	for address, request := range map[string]string{daemon.GRPC: "PRI * HTTP", strings.TrimPrefix(daemon.URL, "http://"): "GET /catalogs/ops/api/v1/all HTTP/1.1\r\nHost: x\r\n\r\n"} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		h.Check(t, err)
		t.Cleanup(func() { conn.Close() })
		_, err = io.WriteString(conn, request)
		h.Check(t, err)
		_, err = conn.Read(make([]byte, 1))
		h.Check(t, err)
	}
	for i := range 8 {
		registry.Delete(fmt.Sprint(ns, "/a", i))
	}
	daemon.Sync(ns)
	wantPackages(t, daemon, "a", "b")

	// The stalled clients keep what their snapshot has, and nothing else.
	// That is measured in bytes, because a small artifact may stay in a pack that is not worth rewriting.
	equal(t, "artifacts", storedArtifacts(t, daemon), 10)
	before := compiledBytes(t, daemon)
	for i := range 8 {
		registry.PushOperator(ns, "1.0.0", withNoise(sample.New(fmt.Sprint("later", i), "1.0.0"), byte(i)))
	}
	daemon.Sync(ns)
	added := compiledBytes(t, daemon) - before
	for i := range 8 {
		registry.Delete(fmt.Sprint(ns, "/later", i))
	}
	daemon.Sync(ns)
	// A sweep spares whatever is still in use at that instant, as by this test's own requests. Each reload sweeps again.
	for sweeps := 0; sweeps < 20 && compiledBytes(t, daemon)-before > added/4; sweeps++ {
		daemon.Reload(configFor(registry))
	}
	if left := compiledBytes(t, daemon) - before; added < 1<<20 || left < 0 || left > added/4 {
		t.Errorf("packages that the clients never had took %d bytes, and %d are left after their removal", added, left)
	}
	daemon.Stop()
}

// withNoise adds a manifest of 512 KiB that hardly compresses.
func withNoise(operator sample.Operator, seed byte) sample.Operator {
	noise := make([]byte, 256<<10)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(noise)
	operator.Extra = append(operator.Extra, file("1.0.0/noise.yaml", fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: x%x}}", noise)))
	return operator
}

func TestTheAuthorityNamesTheCatalog(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	registry.PushOperator("other", "1.0.0", sample.New("b", "9.0.0"))
	registry.Push("other/c-repo", "1.0.0", sample.New("c", "1.0.0").Blob())
	daemon := h.StartDaemon(t, configFor(registry)+registry.Source("other")+`catalogs:
  - {name: merged, sources: [other, ops]}
  - {name: by-repository, sources: [ops, other], packages: [c-repo, nothing]}
  - {name: by-package, sources: [ops, other], packages: "c,b"}
`)
	daemon.Settle(ns)
	daemon.Settle("other")
	for authority, want := range map[string]string{
		"": "a b", "localhost:50051": "a b", "[::1]:50051": "a b", "10.0.0.1": "a b", "ops": "a b",
		"OTHER.olm.svc.cluster.local:50051": "b c", "merged.olm.svc:50051": "a b c", "by-repository:50051": "c", "by-package": "b c",
	} {
		equal(t, "the packages at "+authority, strings.Join(h.Dial(t, daemon.GRPC, authority).Packages(), " "), want)
	}
	equal(t, "the winners", daemon.Head("merged", "b")+" "+daemon.Head("by-package", "b"), "b.v9.0.0 b.v1.0.0")
	wantFinding(t, daemon.Catalog("merged").Findings, catalog.Warning, "package-clash", "package b from source other")
	equal(t, "what is missing", daemon.Catalog("by-repository").Missing, []string{"nothing"})

	unknown := daemon.Dial("unknown")
	_, err := h.Drain(unknown.ListPackages(t.Context(), &api.ListPackageRequest{}))
	equal(t, "the code for an unknown catalog", grpcstatus.Code(err), codes.NotFound)
	lacks(t, "the metrics", daemon.Get("/metrics"), `"unknown"`)

	for _, service := range []string{"", "Registry", "api.Registry"} {
		reply, err := grpc_health_v1.NewHealthClient(unknown.Conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: service})
		h.Check(t, err)
		equal(t, "health", reply.Status, grpc_health_v1.HealthCheckResponse_SERVING)
	}
	info, err := reflection.NewServerReflectionClient(unknown.Conn).ServerReflectionInfo(t.Context())
	h.Check(t, err)
	h.Check(t, info.Send(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "api.Registry"}}))
	reply, err := info.Recv()
	h.Check(t, err)
	h.Contains(t, reply.String(), "ListBundles")
}

func TestTheFBCRoute(t *testing.T) {
	t.Parallel()
	const route = "/catalogs/ops/api/v1/all"
	registry, daemon := startAB(t)
	_, header, plain := daemon.Do(http.MethodGet, route, "Accept-Encoding", "identity")
	equal(t, "the type", header.Get("Content-Type"), "application/jsonl")
	equal(t, "lines", strings.Count(plain, "\n"), 6)
	_, _, zipped := daemon.Do(http.MethodGet, route, "Accept-Encoding", "gzip")
	reader, err := gzip.NewReader(strings.NewReader(zipped))
	h.Check(t, err)
	unzipped, err := io.ReadAll(reader)
	h.Check(t, err)
	equal(t, "the gzipped body", string(unzipped), plain)

	code := func(method, path string, headers ...string) int {
		code, _, _ := daemon.Do(method, path, headers...)
		return code
	}
	equal(t, "the codes", []int{
		code(http.MethodGet, route, "If-None-Match", header.Get("ETag")), code(http.MethodHead, route), code(http.MethodPost, route),
		code(http.MethodGet, "/catalogs/nope/api/v1/all"), code(http.MethodGet, "/healthz"),
		code(http.MethodPost, "/api/v1/sources/nope/sync"), code(http.MethodPost, "/api/v1/sources/ops/sync?allowRemovals=maybe"),
		code(http.MethodPost, "/api/v1/sources/ops/sync", "Sec-Fetch-Site", "cross-site"),
	}, []int{304, 200, 405, 404, 200, 404, 400, 403})
	registry.Delete(ns + "/b")
	daemon.Sync(ns)
	equal(t, "the code after a change", code(http.MethodGet, route, "If-None-Match", header.Get("ETag")), 200)
}
