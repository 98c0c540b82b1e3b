package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"catalogsync/internal/status"
)

// Daemon is a running `catalogsync run`, on ports that the system picked.
type Daemon struct {
	*Process
	// Config is the file's path. The store is in the folder `data` beside it.
	Config string
	// URL is the HTTP server's, and GRPC is host:port.
	URL, GRPC string
	env       []string
}

// WriteConfig writes a config file in a new folder, and returns its path.
func WriteConfig(t testing.TB, text string) string {
	return WriteFile(t, filepath.Join(t.TempDir(), "config.yaml"), text)
}

// WriteKubeconfig writes a kubeconfig that names a server and no user, and returns its path.
func WriteKubeconfig(t testing.TB, server string) string {
	return WriteFile(t, filepath.Join(t.TempDir(), "kubeconfig"),
		fmt.Sprintf("{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", server))
}

// StartDaemon starts a daemon with an empty store. The env entries are NAME=value.
func StartDaemon(t testing.TB, configText string, env ...string) *Daemon {
	t.Helper()
	return StartDaemonAt(t, WriteConfig(t, configText), env...)
}

// StartDaemonAt starts a daemon on a config file, and waits until it listens.
func StartDaemonAt(t testing.TB, config string, env ...string) *Daemon {
	t.Helper()
	return StartDaemonWith(t, exec.CommandContext(t.Context(), binary, "run", "--config", config), config, env...)
}

// StartDaemonWith is StartDaemonAt for a command that the test has prepared.
func StartDaemonWith(t testing.TB, command *exec.Cmd, config string, env ...string) *Daemon {
	t.Helper()
	command.Env = slices.Concat(os.Environ(), []string{"CATALOGSYNC_LISTEN_GRPC=127.0.0.1:0", "CATALOGSYNC_LISTEN_HTTP=127.0.0.1:0"}, env)
	d := &Daemon{Process: Start(t, command), Config: config, env: env}
	addresses := d.Await(`msg=serving grpc=(\S+) http=(\S+)`)
	d.GRPC, d.URL = addresses[1], "http://"+addresses[2]
	return d
}

// Restart stops the daemon if it still runs, and starts another on the same config and store.
func (d *Daemon) Restart() *Daemon {
	d.t.Helper()
	if !d.Exited() {
		d.Stop()
	}
	return StartDaemonAt(d.t, d.Config, d.env...)
}

// DataDir returns the store's folder.
func (d *Daemon) DataDir() string { return filepath.Join(filepath.Dir(d.Config), "data") }

// Reload replaces the config, sends SIGHUP, and waits until the daemon has taken or refused it.
func (d *Daemon) Reload(text string) {
	d.t.Helper()
	reloads := func() int { return strings.Count(d.Log(), "reloaded") }
	before := reloads()
	Check(d.t, os.Rename(WriteFile(d.t, d.Config+".new", text), d.Config))
	d.Signal(syscall.SIGHUP)
	Eventually(d.t, "the config is reloaded", func() bool { return reloads() > before })
}

// Do sends a request with headers given as name, value, and returns the reply with its body.
func (d *Daemon) Do(method, path string, headers ...string) (code int, header http.Header, body string) {
	d.t.Helper()
	request, err := http.NewRequestWithContext(d.t.Context(), method, d.URL+path, nil)
	Check(d.t, err)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	Check(d.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	Check(d.t, err)
	return response.StatusCode, response.Header, string(data)
}

// Get returns the body of a 200 reply.
func (d *Daemon) Get(path string) string {
	d.t.Helper()
	code, _, body := d.Do(http.MethodGet, path)
	if code != http.StatusOK {
		d.t.Fatalf("GET %s: %d %s", path, code, body)
	}
	return body
}

// Status returns /api/v1/status.
func (d *Daemon) Status() status.Status {
	d.t.Helper()
	var s status.Status
	Check(d.t, json.Unmarshal([]byte(d.Get("/api/v1/status")), &s))
	return s
}

// Source returns a source's status, or the zero value.
func (d *Daemon) Source(name string) status.Source {
	d.t.Helper()
	for _, source := range d.Status().Sources {
		if source.Name == name {
			return source
		}
	}
	return status.Source{}
}

// Catalog returns a catalog's status, or the zero value.
func (d *Daemon) Catalog(name string) status.Catalog {
	d.t.Helper()
	for _, catalog := range d.Status().Catalogs {
		if catalog.Name == name {
			return catalog
		}
	}
	return status.Catalog{}
}

// Settle waits until a source has been polled and is idle, and returns its status.
func (d *Daemon) Settle(name string) status.Source {
	d.t.Helper()
	var source status.Source
	Eventually(d.t, "source "+name+" is idle", func() bool {
		source = d.Source(name)
		return source.Name != "" && source.Phase != status.Pending && !source.Polling
	})
	return source
}

// Sync triggers a poll, waits for its end, and returns the source's status.
func (d *Daemon) Sync(name string) status.Source {
	d.t.Helper()
	if code, _, body := d.Do(http.MethodPost, "/api/v1/sources/"+name+"/sync"); code != http.StatusAccepted {
		d.t.Fatalf("trigger %s: %d %s", name, code, body)
	}
	return d.Settle(name)
}

// Metric returns the value of a series, written as /metrics has it, or -1 if it is absent.
func (d *Daemon) Metric(series string) float64 {
	d.t.Helper()
	for line := range strings.Lines(d.Get("/metrics")) {
		if text, found := strings.CutPrefix(line, series+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			Check(d.t, err)
			return value
		}
	}
	return -1
}
