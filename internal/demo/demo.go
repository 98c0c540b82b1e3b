// Package demo runs the daemon against embedded registries: an app registry, a vendor's image registry, and a mirror.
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
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"catalogsync/config"
	"catalogsync/internal/daemon"
	"catalogsync/internal/demo/cnrserver"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/redact"
)

// configText ends in the list of approvals, so that the guide can append to it.
const configText = `listen: {grpc: "$grpc", http: "$http"}
registries:
  - {host: "$mirror", insecure: true}
sources:
  - name: demo
    endpoint: http://$apps/cnr
    registryNamespace: demo
    displayName: Demo operators
    registryPoll: {interval: 2s}
  - name: index
    type: fbc
    path: index.yaml
    displayName: A file-based catalog
    registryPoll: {interval: 2s}
  - name: vendor
    type: fbc
    image: $vendor/vendor/index:latest
    insecure: true
    displayName: A vendor's index image
    announce: false
catalogs:
  - name: storage
    sources: [demo]
    packages: ledger-db,cache
  - name: prod
    sources: [vendor]
    rules:
      - {package: backup, block: ["1.0.1"]}
      - {package: "*", approval: risky}
    mirror: {to: "$mirror/olm"}
    approved:
      - {bundle: backup.v1.0.0, content: "$approved"}
`

//go:embed index.yaml
var index []byte

const guide = `
catalogsync is serving the demo. Try these steps in another terminal, and press Ctrl-C here to stop.

The catalog prod follows a vendor's index, and copies its images to a mirror. Of the package backup,
1.0.1 is blocked, 1.1.0 was harmless and is served, and 1.2.0 asks for new rights and waits for you.
An approval is a line in the config, which the daemon reloads within a few seconds.

  What waits       $program pending prod --server http://$http
  Review it        $program review prod/backup@1.2.0 --server http://$http
  Or in a browser  http://$http/catalogs/prod/packages/backup/versions/1.2.0
  Approve it       $program review prod/backup@1.2.0 --server http://$http | tail -n 1 >> $config
  See it served    $program explain prod/backup@1.2.0 --server http://$http
  The mirror has   curl http://$mirror/v2/_catalog

The catalog demo follows an app registry. Push a package, or delete one, and it follows within seconds:

  curl -d @$push http://$apps/cnr/api/v1/packages/demo/mailer
  curl -X DELETE http://$apps/cnr/api/v1/packages/demo/cache/1.0.0/helm

Look around:

  Status pages     http://$http/
  Status           $program status --server http://$http
  Catalog (FBC)    curl http://$http/catalogs/demo/api/v1/all
  Metrics          curl http://$http/metrics
  OLM's API        grpcurl -plaintext $grpc api.Registry/ListPackages
  Config           $config (edit it, and the daemon follows)
  Index (FBC)      $index (likewise; it is the source "index")

`

// blanks has the values of the variables in the config and the guide.
type blanks map[string]string

func (b blanks) fill(text string) string {
	return os.Expand(text, func(name string) string { return b[name] })
}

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
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	values, err := startRegistries(ctx)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "catalogsync-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	configFile, pushFile, indexFile := filepath.Join(dir, "config.yaml"), filepath.Join(dir, "push-mailer.json"), filepath.Join(dir, "index.yaml")
	values["config"], values["push"], values["index"] = redact.ShellWord(configFile), redact.ShellWord(pushFile), redact.ShellWord(indexFile)
	values["grpc"], values["http"] = orFree(ctx, "127.0.0.1:50051"), orFree(ctx, "127.0.0.1:8080")
	values["program"] = redact.ShellWord(program())
	mailer := base64.StdEncoding.EncodeToString(sample.New("mailer", "1.0.0").Blob())
	for name, content := range map[string][]byte{
		indexFile:  index,
		pushFile:   fmt.Appendf(nil, `{"release": "1.0.0", "media_type": "helm", "blob": %q}`, mailer),
		configFile: []byte(values.fill(configText)),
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
		values["grpc"], values["http"] = grpc.String(), http.String()
		running.Go(func() {
			awaitProd(ctx, http)
			if ctx.Err() == nil {
				fmt.Fprint(out, values.fill(guide))
			}
		})
	}})
}

// startRegistries serves them until ctx ends, and returns what the config must say of them.
func startRegistries(ctx context.Context) (blanks, error) {
	apps := new(cnrserver.Registry)
	for _, operator := range operators() {
		apps.Push("demo/"+operator.Name, "1.0.0", operator.Blob())
	}
	values := blanks{}
	for name, handler := range map[string]http.Handler{"apps": apps.Handler(), "vendor": imageRegistry(), "mirror": imageRegistry()} {
		listener, err := listen(ctx, "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
		go func() { _ = server.Serve(listener) }() // A failure shows as a failed poll.
		context.AfterFunc(ctx, func() { server.Close() })
		values[name] = listener.Addr().String()
	}
	var err error
	values["approved"], err = pushVendorIndex(ctx, values["vendor"])
	return values, err
}

// awaitProd waits until prod is as the guide says, which also puts the guide below the first sync's log.
// It gives up after a while, since the pages that the guide names will then say what is wrong.
func awaitProd(ctx context.Context, address net.Addr) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for ctx.Err() == nil && !strings.Contains(get(ctx, "http://"+address.String()+"/catalogs/prod/api/v1/all"), "backup.v1.1.0") {
		time.Sleep(50 * time.Millisecond)
	}
}

// get returns as much of a reply as arrives.
func get(ctx context.Context, url string) string {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return ""
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

// program returns how another shell can run this binary, which `make demo` does not put on the PATH.
func program() string {
	const name = "catalogsync"
	self, err := os.Executable()
	if found, _ := exec.LookPath(name); err != nil || found == self {
		return name
	}
	return self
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
