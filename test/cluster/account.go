package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"catalogsync/test/harness"
)

const (
	auditLog    = "audit.jsonl"
	auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, userGroups: ["system:serviceaccounts"]}
`
)

// Account is a ServiceAccount's own way to the API server, which a test can cut.
type Account struct {
	// Kubeconfig is a path. Its context has the account's namespace.
	Kubeconfig string

	cluster *Cluster
	user    string
	mu      sync.Mutex
	link    context.Context
	cut     context.CancelFunc
}

// Account returns credentials for a ServiceAccount that exists.
func (c *Cluster) Account(t testing.TB, namespace, name string) *Account {
	t.Helper()
	token := strings.TrimSpace(c.Kubectl(t, "create", "token", name, "-n", namespace, "--duration=3h").Stdout)
	a := &Account{cluster: c, user: "system:serviceaccount:" + namespace + ":" + name}
	a.Restore()
	listener := listen(t)
	go serve(t.Context(), listener, a.forward)
	a.Kubeconfig = c.writeKubeconfig(t, filepath.Join(t.TempDir(), "kubeconfig"), listener.Addr().String(), token, namespace)
	return a
}

func (a *Account) forward(client net.Conn) {
	a.mu.Lock()
	link := a.link
	a.mu.Unlock()
	if server, err := new(net.Dialer).DialContext(link, "tcp", a.cluster.address); err == nil {
		defer context.AfterFunc(link, func() { server.Close() })()
		splice(client, server)
	}
}

// Cut starts an outage of the API server, for this account alone.
func (a *Account) Cut() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cut()
}

// Restore ends the outage.
func (a *Account) Restore() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.link, a.cut = context.WithCancel(a.cluster.ctx)
}

// Request is an entry of the API server's audit log.
type Request struct {
	Verb, RequestURI string
	User             struct{ Username string }
	ResponseStatus   struct{ Code int }
}

// Requests returns all that the ServiceAccount has asked of the API server.
func (a *Account) Requests(t testing.TB) []Request {
	t.Helper()
	log, err := os.ReadFile(a.cluster.path(auditLog))
	harness.Check(t, err)
	var requests []Request
	for line := range bytes.Lines(log) {
		var request Request
		// The last line may be half written.
		if json.Unmarshal(line, &request) == nil && request.User.Username == a.user {
			requests = append(requests, request)
		}
	}
	return requests
}
