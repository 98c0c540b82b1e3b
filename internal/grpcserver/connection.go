package grpcserver

import (
	"context"
	"net"
	"net/netip"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"catalogsync/catalog"
)

const (
	// OLM gives up on a listing after five minutes at most.
	callTimeout = 5 * time.Minute
	// After a GOAWAY, calls may run this long. It outlasts the resolver's deadline.
	drainTimeout    = 65 * time.Second
	shutdownTimeout = 2 * time.Second
	maxStreams      = 128
	maxRequestSize  = 64 << 10
	maxLabels       = 1024
)

// connection is one client's connection, with the grpc.Server that serves it alone.
type connection struct {
	net.Conn
	server *Server
	grpc   *grpc.Server
	peer   string
	opened time.Time
	// done is closed with the connection.
	done      chan struct{}
	closeOnce sync.Once
	leave     chan struct{}

	// The rest is guarded by server.mu. seen has the digest first served under each host label.
	seen        map[string]string
	leaving     bool
	listings    int
	lastListing time.Time
}

func newConnection(server *Server, conn net.Conn) *connection {
	c := &connection{Conn: conn, server: server, opened: time.Now(), done: make(chan struct{}), leave: make(chan struct{}), seen: map[string]string{}}
	c.peer, _, _ = net.SplitHostPort(conn.RemoteAddr().String())
	c.grpc = grpc.NewServer(
		grpc.ForceServerCodecV2(newCodec()),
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
	api.RegisterRegistryServer(c.grpc, registry{damaged: server.options.Damaged, log: server.options.Log})
	checks := health.NewServer()
	checks.SetServingStatus(api.Registry_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	checks.SetServingStatus("Registry", grpc_health_v1.HealthCheckResponse_SERVING) // The name that OLM's client library asks for.
	grpc_health_v1.RegisterHealthServer(c.grpc, checks)
	reflection.Register(c.grpc)
	return c
}

func (c *connection) Close() error {
	c.closeOnce.Do(func() { close(c.done) })
	return c.Conn.Close()
}

// goAway needs server.mu.
func (c *connection) goAway() {
	if !c.leaving {
		c.leaving = true
		close(c.leave)
	}
}

// serve returns once the connection is closed. A client that stops reading is cut off, so it holds nothing for long.
func (c *connection) serve() {
	go func() { _ = c.grpc.Serve(&singleListener{conn: c}) }() // It ends with the connection.
	defer c.grpc.Stop()
	defer c.Close()
	select {
	case <-c.done:
		return
	case <-c.leave:
	}
	go c.grpc.GracefulStop()
	select {
	case <-c.done:
	case <-time.After(drainTimeout):
	case <-c.server.closed:
		select {
		case <-c.done:
		case <-time.After(shutdownTimeout):
		}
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

type snapshotKey struct{}

// call gives a registry call the one snapshot that it reads from start to end.
func (c *connection) call(ctx context.Context, fullMethod string, handle func(context.Context) error) error {
	if path.Dir(fullMethod) != "/"+api.Registry_ServiceDesc.ServiceName {
		return handle(ctx)
	}
	label := hostLabel(ctx)
	listing := fullMethod == api.Registry_ListBundles_FullMethodName
	name, snapshot := c.begin(label, listing)
	err := status.Errorf(codes.NotFound, "no catalog is named %q", label)
	if snapshot != nil {
		// A send that waits for the client ignores its context, so only closing the connection ends it.
		timer := time.AfterFunc(callTimeout, func() { c.Close() })
		err = handle(context.WithValue(ctx, snapshotKey{}, snapshot))
		timer.Stop()
	}
	if listing {
		c.server.mu.Lock()
		c.listings, c.lastListing = c.listings-1, time.Now()
		c.server.mu.Unlock()
	}
	c.server.options.Called(name, path.Base(fullMethod), status.Code(err).String())
	return err
}

// begin shares a lock with Refresh, so that no call can read an old snapshot unnoticed.
func (c *connection) begin(label string, listing bool) (string, *catalog.Snapshot) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	name, snapshot := c.server.options.Find(label)
	if _, known := c.seen[label]; !known && (snapshot != nil || len(c.seen) < maxLabels) {
		c.seen[label] = digestOf(snapshot)
	}
	if listing {
		c.listings++
	}
	return name, snapshot
}

// hostLabel returns the first label of :authority, or "" for an address or localhost.
func hostLabel(ctx context.Context) string {
	host := strings.ToLower(strings.Join(metadata.ValueFromIncomingContext(ctx, ":authority"), ""))
	if withoutPort, _, err := net.SplitHostPort(host); err == nil {
		host = withoutPort
	}
	if _, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return ""
	}
	if label, _, _ := strings.Cut(host, "."); label != "localhost" {
		return label
	}
	return ""
}

func (c *connection) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
	err = c.call(ctx, info.FullMethod, func(ctx context.Context) (err error) {
		reply, err = handler(ctx, request)
		return err
	})
	return reply, err
}

func (c *connection) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return c.call(stream.Context(), info.FullMethod, func(ctx context.Context) error {
		return handler(service, contextStream{stream, ctx})
	})
}

type contextStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s contextStream) Context() context.Context { return s.ctx }
