// Package grpcserver serves OLM's registry API for many catalogs on one port.
//
// OLM drops its cached copy of a catalog only when its connection turns READY again, so a change must
// send a GOAWAY. grpc-go sends one only to all of a server's connections, so each connection has a server.
package grpcserver

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"catalogsync/catalog"
	"catalogsync/internal/loop"
)

const (
	maxConnections = 1024
	// A listing that ended this recently may still be on its way into OLM's cache.
	listingLinger = 500 * time.Millisecond
	// How long OLM gets to cache such a listing, before the GOAWAY that evicts it.
	secondGoAwayDelay = time.Second
)

// Options wires a server.
type Options struct {
	// Find returns the catalog that a host label names, or nil. The empty label is the default catalog.
	Find func(label string) (name string, snapshot *catalog.Snapshot)
	// Called counts a call.
	Called func(catalog, method, code string)
	// Damaged is told when a compiled file fails its checksum.
	Damaged func()
	Log     *slog.Logger
	// ShutdownTimeout is how long Close waits for running calls.
	ShutdownTimeout time.Duration
}

// Server is the permanent listener in front of the connections' servers.
type Server struct {
	options  Options
	listener net.Listener
	// accepting ends at Close.
	accepting     context.Context
	stopAccepting context.CancelFunc
	running       sync.WaitGroup

	mu          sync.Mutex
	connections map[*connection]bool
}

// New returns a server that takes over the listener.
func New(listener net.Listener, options Options) *Server {
	s := &Server{options: options, listener: netutil.LimitListener(listener, maxConnections), connections: map[*connection]bool{}}
	s.accepting, s.stopAccepting = context.WithCancel(context.Background())
	return s
}

// Serve accepts connections until Close.
func (s *Server) Serve() {
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			s.options.Log.Error("cannot accept a gRPC connection", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		s.open(conn)
	}
}

func (s *Server) open(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.accepting.Err() != nil {
		conn.Close()
		return
	}
	c := newConnection(s, conn)
	s.connections[c] = true
	s.running.Go(func() {
		c.serve()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.connections, c)
	})
}

// Refresh sends a GOAWAY on each connection that has read a catalog which has since changed.
func (s *Server) Refresh() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.connections {
		for label, digest := range c.seen {
			_, snapshot := s.options.Find(label)
			if c.welcome.Err() != nil || digestOf(snapshot) == digest {
				continue
			}
			c.goAway()
			if c.listings > 0 || time.Since(c.lastListing) < listingLinger {
				go s.goAwayAgain(c, label, time.Now())
			}
		}
	}
}

// goAwayAgain closes a race in OLM, which loses an eviction that lands while it reads a catalog.
// The client's new connection may have made no call yet; it is then known by its address.
func (s *Server) goAwayAgain(old *connection, label string, since time.Time) {
	<-old.open.Done()
	if !loop.Wait(s.accepting, nil, time.After(secondGoAwayDelay)) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.connections {
		if _, read := c.seen[label]; c.peer == old.peer && c.opened.After(since) && (read || len(c.seen) == 0) {
			c.goAway()
		}
	}
}

// Close gives running calls a moment to end, and then cuts them off.
func (s *Server) Close() {
	s.listener.Close()
	s.mu.Lock()
	s.stopAccepting()
	for c := range s.connections {
		c.goAway()
	}
	s.mu.Unlock()
	s.running.Wait()
}

func digestOf(snapshot *catalog.Snapshot) string {
	if snapshot == nil {
		return ""
	}
	return snapshot.Digest()
}
