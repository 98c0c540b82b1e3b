package grpcserver

import (
	"context"
	"net"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/stats"

	"catalogsync/internal/loop"
)

const (
	// OLM gives up on a listing after five minutes at most.
	callTimeout = 5 * time.Minute
	// After a GOAWAY, calls may run this long. It outlasts the resolver's deadline.
	drainTimeout   = 65 * time.Second
	maxStreams     = 128
	maxRequestSize = 64 << 10
	maxLabels      = 1024
)

// connection is one client's connection, with the grpc.Server that serves it alone.
type connection struct {
	net.Conn
	server *Server
	grpc   *grpc.Server
	peer   string
	opened time.Time
	// established is closed after the HTTP/2 handshake.
	established chan struct{}
	// open ends with the connection. welcome is ended to send the client a GOAWAY.
	open, welcome context.Context
	end, goAway   context.CancelFunc

	// The rest is guarded by server.mu. seen has the digest first served under each host label.
	seen        map[string]string
	listings    int
	lastListing time.Time
}

func newConnection(server *Server, conn net.Conn) *connection {
	c := &connection{Conn: conn, server: server, opened: time.Now(), seen: map[string]string{}, established: make(chan struct{})}
	c.open, c.end = context.WithCancel(context.Background())
	c.welcome, c.goAway = context.WithCancel(context.Background())
	c.peer, _, _ = net.SplitHostPort(conn.RemoteAddr().String())
	c.grpc = grpc.NewServer(
		grpc.ForceServerCodecV2(newCodec()),
		grpc.StatsHandler(handshakeWatcher(c.established)),
		grpc.UnaryInterceptor(c.unary),
		grpc.StreamInterceptor(c.stream),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.MaxRecvMsgSize(maxRequestSize),
		grpc.MaxHeaderListSize(maxRequestSize),
		grpc.ConnectionTimeout(10*time.Second),
		grpc.WriteBufferSize(256<<10),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	)
	api.RegisterRegistryServer(c.grpc, registry{})
	checks := health.NewServer()
	checks.SetServingStatus(api.Registry_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	checks.SetServingStatus("Registry", grpc_health_v1.HealthCheckResponse_SERVING) // The name that OLM's client library asks for.
	grpc_health_v1.RegisterHealthServer(c.grpc, checks)
	reflection.Register(c.grpc)
	return c
}

func (c *connection) Close() error {
	c.end()
	return c.Conn.Close()
}

// serve returns once the connection is closed. A client that stops reading is cut off, so it holds nothing for long.
func (c *connection) serve() {
	go func() { _ = c.grpc.Serve(&singleListener{conn: c}) }() // It ends with the connection.
	defer c.grpc.Stop()
	defer c.Close()
	if !loop.Wait(c.open, c.welcome.Done(), nil) {
		return
	}
	go func() {
		// During the handshake this would drop the connection, and OLM would see TRANSIENT_FAILURE.
		if loop.Wait(c.open, c.established, nil) {
			c.grpc.GracefulStop()
		}
	}()
	select {
	case <-c.open.Done():
	case <-time.After(drainTimeout):
	case <-c.server.accepting.Done():
		loop.Wait(c.open, nil, time.After(c.server.options.ShutdownTimeout))
	}
}

// singleListener hands out one connection, which grpc-go goes on serving after Accept fails.
type singleListener struct {
	conn  *connection
	taken bool
}

func (l *singleListener) Accept() (net.Conn, error) {
	if l.taken {
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.conn, nil
}

func (l *singleListener) Close() error   { return nil }
func (l *singleListener) Addr() net.Addr { return l.conn.LocalAddr() }

// handshakeWatcher is closed when its one connection is established.
type handshakeWatcher chan struct{}

func (w handshakeWatcher) HandleConn(_ context.Context, event stats.ConnStats) {
	if _, began := event.(*stats.ConnBegin); began {
		close(w)
	}
}

func (handshakeWatcher) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return ctx
}
func (handshakeWatcher) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (handshakeWatcher) HandleRPC(context.Context, stats.RPCStats)                       {}
