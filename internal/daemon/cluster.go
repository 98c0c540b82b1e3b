package daemon

import (
	"encoding/json"
	stdsync "sync"
	"time"

	"catalogsync/config"
	"catalogsync/internal/kube"
	"catalogsync/internal/kube/installed"
	"catalogsync/internal/kube/legacy"
	"catalogsync/internal/kube/reconcile"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

const legacyNote = "kubernetes/legacy"

// prepareCluster lets sources read Secrets, and loads the legacy objects that were last seen.
// Every command needs those objects. Without them their sources would look removed, and their retention period would start.
func (c *Core) prepareCluster(cfg config.Kubernetes) {
	if !cfg.Enabled {
		return
	}
	// The client is made at its first use, so that a command which reads no Secret needs no kubeconfig.
	c.kubeClient = stdsync.OnceValues(func() (*kube.Client, error) { return kube.NewClient(cfg, c.log) })
	c.credentials.Secret = kube.NewSecrets(c.kubeClient).Read
	if note := c.store.Note(legacyNote); cfg.LegacyAPI && note != nil {
		if err := json.Unmarshal(note, &c.legacy); err != nil {
			c.legacy = nil
			c.log.Warn("the stored OperatorSources and CatalogSourceConfigs are unreadable, and will come from the cluster", "error", err)
		}
	}
}

// joinCluster adds the edges that talk to the API server.
func (d *daemon) joinCluster() error {
	if d.kubeClient == nil {
		return nil
	}
	client, err := d.kubeClient()
	if err != nil {
		return err
	}
	d.cluster = reconcile.New(clusterHost{d}, client, d.legacy, len(d.store.SourceNames()) == 0, d.log)
	d.edges = append(d.edges, d.cluster)
	if d.config.Load().Kubernetes.ReportInstalls {
		d.installed = installed.NewWatcher(clusterHost{d}, client, d.log)
		d.edges = append(d.edges, d.installed)
	}
	return nil
}

// configure makes the engine follow a config file, together with the legacy objects.
func (d *daemon) configure(cfg *config.Config) error {
	d.configuring.Lock()
	defer d.configuring.Unlock()
	if err := d.Apply(d.legacy.Extend(cfg)); err != nil {
		return err
	}
	d.config.Store(cfg)
	return nil
}

// clusterHost is the daemon as the edges in the cluster see it.
type clusterHost struct{ *daemon }

func (h clusterHost) Config() *config.Config { return h.config.Load() }

func (h clusterHost) EngineStatus() status.Status { return h.Core.Status() }

func (h clusterHost) Poll(source string, request sync.Request) {
	if err := h.poll(source, request); err != nil {
		h.log.Debug("another replica's source is not polled here", "source", source, "reason", err)
	}
}

func (h clusterHost) SetLeader(leading bool) {
	if leading {
		h.startLeading()
	} else {
		h.leadingSince.Store(new(time.Time))
	}
	h.wakeEdges()
}

func (h clusterHost) SetLegacy(specs legacy.Specs) error {
	h.configuring.Lock()
	defer h.configuring.Unlock()
	note, err := json.Marshal(specs)
	if err == nil {
		err = h.store.SetNote(legacyNote, note)
	}
	if err != nil {
		h.log.Error("the legacy objects are served, but after a restart they will need the API server", "error", err)
	}
	if err := h.Apply(specs.Extend(h.config.Load())); err != nil {
		return err
	}
	h.legacy = specs
	return nil
}
