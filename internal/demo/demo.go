// Package demo runs the daemon against an embedded registry.
package demo

import (
	"context"
	_ "embed"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"catalogsync/config"
	"catalogsync/internal/daemon"
	"catalogsync/internal/demo/cnrserver"
	"catalogsync/internal/demo/sample"
)

const configText = `listen: {grpc: %q, http: %q}
sources:
  - name: demo
    endpoint: %s
    registryNamespace: demo
    displayName: Demo operators
    registryPoll: {interval: 2s}
  - name: index
    type: fbc
    path: index.yaml
    displayName: A file-based catalog
    registryPoll: {interval: 2s}
catalogs:
  - name: storage
    sources: [demo]
    packages: ledger-db,cache
`

//go:embed index.yaml
var index []byte

const guide = `
catalogsync is serving the demo registry. Press Ctrl-C to stop.

  Status pages   http://%[1]s/
  Status         catalogsync status --server http://%[1]s
  Catalog (FBC)  curl http://%[1]s/catalogs/demo/api/v1/all
  Metrics        curl http://%[1]s/metrics
  OLM's API      grpcurl -plaintext %[2]s api.Registry/ListPackages
  Config         %[5]s (edit it, and the daemon follows)
  Index (FBC)    %[6]s (likewise; it is the source "index")

Push a package, or delete one, and the catalog follows within seconds:

  curl -d '@%[4]s' %[3]s/api/v1/packages/demo/mailer
  curl -X DELETE %[3]s/api/v1/packages/demo/cache/1.0.0/helm

`

func operators() []sample.Operator {
	ledger := sample.Operator{
		Name: "ledger-db", DisplayName: "Ledger DB", Summary: "Runs a replicated SQL database, with backups.",
		Channels: []sample.Channel{{Name: "stable", Head: "1.2.0"}, {Name: "fast", Head: "2.0.0"}},
		Versions: []sample.Version{
			{Version: "1.0.0"}, {Version: "1.1.0", Replaces: "1.0.0"}, {Version: "1.1.1", Replaces: "1.1.0"},
			{Version: "1.2.0", Replaces: "1.1.0", Skips: []string{"1.1.1"}}, {Version: "2.0.0", Replaces: "1.2.0", SkipRange: ">=1.0.0 <2.0.0"},
		},
	}
	cache := sample.New("cache", "0.9.0", "1.0.0")
	cache.DisplayName, cache.Summary = "Cache", "Keeps an in-memory key-value store sized to its load."
	tracer := sample.New("tracer", "3.1.0", "3.2.0")
	tracer.DisplayName, tracer.Summary = "Tracer", "Collects traces. Its oldest version replaces one that was never pushed."
	tracer.Versions[0].Replaces = "3.0.0"
	return []sample.Operator{ledger, cache, tracer}
}

// Run serves until ctx ends, and then deletes all that it wrote.
func Run(ctx context.Context, out io.Writer, log *slog.Logger) error {
	registry := new(cnrserver.Registry)
	for _, operator := range operators() {
		registry.Push("demo/"+operator.Name, "1.0.0", operator.Blob())
	}
	listener, err := listen(ctx, "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: registry.Handler(), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // A failure shows as a failed poll.
	defer server.Close()
	endpoint := "http://" + listener.Addr().String() + "/cnr"

	dir, err := os.MkdirTemp("", "catalogsync-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	configFile, pushFile, indexFile := filepath.Join(dir, "config.yaml"), filepath.Join(dir, "push-mailer.json"), filepath.Join(dir, "index.yaml")
	mailer := base64.StdEncoding.EncodeToString(sample.New("mailer", "1.0.0").Blob())
	for name, content := range map[string][]byte{
		indexFile:  index,
		pushFile:   fmt.Appendf(nil, `{"release": "1.0.0", "media_type": "helm", "blob": %q}`, mailer),
		configFile: fmt.Appendf(nil, configText, orFree(ctx, "127.0.0.1:50051"), orFree(ctx, "127.0.0.1:8080"), endpoint),
	} {
		if err := os.WriteFile(name, content, 0o600); err != nil {
			return err
		}
	}
	watcher := config.NewWatcher(configFile)
	cfg, err := config.Load(configFile)
	if err != nil {
		return err
	}
	// CATALOGSYNC_DATADIR may name a real store, whose sources the demo would retire.
	cfg.DataDir, cfg.Kubernetes = filepath.Join(dir, "data"), config.Kubernetes{}
	return daemon.Run(ctx, daemon.Options{Config: cfg, Watcher: watcher, Log: log, Listening: func(grpc, http net.Addr) {
		fmt.Fprintf(out, guide, http, grpc, endpoint, pushFile, configFile, indexFile)
	}})
}

func listen(ctx context.Context, address string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", address)
}

// orFree returns the usual address if it is free, and else one that the system picks.
func orFree(ctx context.Context, address string) string {
	listener, err := listen(ctx, address)
	if err != nil {
		return "127.0.0.1:0"
	}
	listener.Close()
	return address
}
