package cluster

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// routes stand in for cluster DNS and kube-proxy. Only addresses that a test has given are ever dialled.
type routes struct {
	mu sync.Mutex
	// backends are keyed by a whole host name, or by a namespace.
	backends map[string][]string
}

// RouteServices sends OLM's connections to any Service that exists in the namespace to a daemon's gRPC address,
// until the test ends. With several daemons, the first that accepts gets the connection.
func (c *Cluster) RouteServices(t testing.TB, namespace, address string) {
	c.route(t, namespace, address)
}

func (c *Cluster) route(t testing.TB, key, address string) {
	r := &c.routes
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.backends == nil {
		r.backends = map[string][]string{}
	}
	r.backends[key] = append(r.backends[key], address)
	t.Cleanup(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.backends[key] = slices.DeleteFunc(r.backends[key], func(a string) bool { return a == address })
	})
}

func (c *Cluster) resolve(host string) []string {
	name, namespace, _ := strings.Cut(strings.TrimSuffix(host, ".svc"), ".")
	c.routes.mu.Lock()
	direct, behindService := slices.Clone(c.routes.backends[host]), slices.Clone(c.routes.backends[namespace])
	c.routes.mu.Unlock()
	if len(direct) > 0 {
		return direct
	}
	if _, err := c.Client.Resource(Services).Namespace(namespace).Get(c.ctx, name, metav1.GetOptions{}); err != nil {
		return nil
	}
	return behindService
}

func (c *Cluster) startProxy(t testing.TB) string {
	listener := listen(t)
	go serve(c.ctx, listener, c.socks)
	return listener.Addr().String()
}

func serve(ctx context.Context, listener net.Listener, handle func(net.Conn)) {
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			handle(conn)
		}()
	}
}

// socks speaks the part of RFC 1928 that OLM uses: no authentication, and CONNECT to a host name.
func (c *Cluster) socks(client net.Conn) {
	const version, hostName, succeeded, unreachable = 5, 3, 0, 4
	read := func(length byte) []byte {
		data := make([]byte, length)
		_, _ = io.ReadFull(client, data) // Zeros match no route.
		return data
	}
	reply := func(code byte) { _, _ = client.Write([]byte{version, code, 0, 1, 0, 0, 0, 0, 0, 0}) }
	read(read(2)[1])
	_, _ = client.Write([]byte{version, 0})
	if read(4)[3] == hostName {
		if host := string(read(read(1)[0])); binary.BigEndian.Uint16(read(2)) == 50051 {
			for _, address := range c.resolve(host) {
				if server, err := new(net.Dialer).DialContext(c.ctx, "tcp", address); err == nil {
					reply(succeeded)
					splice(client, server)
					return
				}
			}
		}
	}
	reply(unreachable)
}

func splice(client, server net.Conn) {
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}
