package daemon

import (
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/diff"
	"catalogsync/internal/serve/grpcserver"
	"catalogsync/sync"
)

// Swapped makes the gRPC port serve the new catalogs, and then has OLM reconnect.
func (d *daemon) Swapped() {
	d.swapping.Lock()
	defer d.swapping.Unlock()
	hosts := map[string]*build.Catalog{}
	var sources, catalogs []string
	all := d.Catalogs()
	for _, c := range slices.Backward(all) {
		// The first catalog is the last one seen here, and so the default.
		hosts[""], hosts[c.Name] = c, c
		catalogs = append(catalogs, c.Name)
		if !c.Derived {
			sources = append(sources, c.Name)
		}
	}
	// An alias beats a name, since every catalog must be sure of its own.
	for _, c := range all {
		hosts[grpcserver.Alias(c.Name)] = c
	}
	d.metrics.Track(sources, catalogs)
	d.hosts.Store(&hosts)
	if server := d.grpc.Load(); server != nil {
		server.Refresh()
	}
	d.wakeEdges()
}

func (d *daemon) find(label string) (string, *catalog.Snapshot) {
	if c := (*d.hosts.Load())[label]; c != nil {
		return c.Name, c.Snapshot
	}
	return "", nil
}

func (d *daemon) Changed(source string, changes []diff.Package) {
	for _, change := range changes {
		d.metrics.Changed(source, string(change.Kind))
	}
	if d.cluster != nil {
		d.cluster.Changed(source, changes)
	}
}

func (d *daemon) Polled(result sync.Result) {
	d.metrics.Synced(result.Source, result.Outcome(), result.Duration)
	if d.cluster != nil {
		d.cluster.Polled(result)
	}
}

func (d *daemon) Settled() {
	d.resumeAges()
	d.wakeEdges()
}
