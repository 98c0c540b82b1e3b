package grpcserver

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"path"
	"strings"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"catalogsync/catalog"
)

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
	if unreadable, ok := errors.AsType[unreadableError](err); ok {
		c.server.options.Log.Error("cannot read a bundle; rebuilding it", "catalog", name, "bundle", unreadable.bundle, "error", unreadable.error)
		// packageserver drops a catalog on an error and does not retry, so the repair must bring it a GOAWAY.
		c.server.mu.Lock()
		c.seen[label] = "damaged"
		c.server.mu.Unlock()
		c.server.options.Damaged()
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
