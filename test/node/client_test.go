//go:build node

package node

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	h "catalogsync/test/harness"
)

// Connection tracking keeps some closed connections for minutes, with the pod that they went to. A new one from the
// same port would go there too, whatever the Service has by then, so each connection gets a port of its own.
const firstPort, portCount = 11000, 21000

var connections atomic.Int64

func dial(address string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			from := &net.TCPAddr{Port: firstPort + int(connections.Add(1)%portCount)}
			return (&net.Dialer{LocalAddr: from}).DialContext(ctx, "tcp", address)
		}))
}

// list returns the packages that ListBundles names. It does not wait for a server that is not there, and neither does OLM.
func list(ctx context.Context, conn *grpc.ClientConn) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	bundles, err := h.Drain(api.NewRegistryClient(conn).ListBundles(ctx, &api.ListBundlesRequest{}))
	var packages []string
	for _, bundle := range bundles {
		packages = append(packages, bundle.PackageName)
	}
	slices.Sort(packages)
	return slices.Compact(packages), err
}

func listOnce(ctx context.Context, address string) ([]string, error) {
	conn, err := dial(address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return list(ctx, conn)
}

// outcome is what clients saw while something was done to the pods.
type outcome struct {
	listings int
	faults   []string
	// gap is the longest time for which a new connection got no good answer.
	gap time.Duration
	// olmFailures counts the times that OLM's connection fell to TRANSIENT_FAILURE.
	olmFailures int
}

// watch lists a catalog through its Service for as long as the action takes: over one lasting connection as OLM does, and over a new one each time.
func (in *installation) watch(catalog string, want []string, action func()) (seen outcome) {
	in.t.Helper()
	address := in.AwaitConnected(in.t, olm, catalog).Field("spec", "address")
	lasting, err := dial(address)
	h.Check(in.t, err)
	defer lasting.Close()
	failures := func() int {
		return strings.Count(in.WholeLog("catalog"), "state.Key.Name="+catalog+" state.State=TRANSIENT_FAILURE")
	}
	before := failures()

	var mu sync.Mutex
	var clients sync.WaitGroup
	ctx, stop := context.WithCancel(in.t.Context())
	repeat := func(measuresGap bool, listing func() ([]string, error)) {
		for lastGood := time.Now(); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			got, err := listing()
			mu.Lock()
			if seen.listings++; err != nil || !slices.Equal(got, want) {
				seen.faults = append(seen.faults, fmt.Sprint(time.Now().Format(time.StampMilli), got, err))
			} else if measuresGap {
				seen.gap, lastGood = max(seen.gap, time.Since(lastGood)), time.Now()
			}
			mu.Unlock()
		}
	}
	clients.Go(func() { repeat(false, func() ([]string, error) { return list(in.t.Context(), lasting) }) })
	clients.Go(func() { repeat(true, func() ([]string, error) { return listOnce(in.t.Context(), address) }) })
	func() {
		defer clients.Wait()
		defer stop()
		action()
	}()
	seen.olmFailures = failures() - before
	return seen
}
