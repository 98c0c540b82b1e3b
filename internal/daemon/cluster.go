package daemon

import (
	"encoding/json"

	"catalogsync/config"
	"catalogsync/internal/kube"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

const legacyNote = "kubernetes/legacy"

// prepareCluster lets sources read Secrets, and recalls the legacy objects that were last seen.
// Every command needs those, since a source that is not configured starts its retention.
func (c *Core) prepareCluster(cfg config.Kubernetes) {
	if !cfg.Enabled {
		return
	}
	c.secrets = kube.NewSecrets(cfg, c.log)
	c.credentials.Secret = c.secrets.Read
	if note := c.store.Note(legacyNote); cfg.LegacyAPI && note != nil {
		if err := json.Unmarshal(note, &c.legacy); err != nil {
			c.legacy = nil
			c.log.Warn("the stored OperatorSources and CatalogSourceConfigs are unreadable, and will come from the cluster", "error", err)
		}
	}
}

// joinCluster adds the edge that talks to the API server.
func (d *daemon) joinCluster() (err error) {
	if d.secrets == nil {
		return nil
	}
	if d.cluster, err = kube.New(clusterHost{d}, d.secrets, d.legacy, d.log); err == nil {
		d.edges = append(d.edges, d.cluster)
	}
	return err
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

// clusterHost is the daemon as the controller sees it.
type clusterHost struct{ *daemon }

func (h clusterHost) Config() *config.Config { return h.config.Load() }

func (h clusterHost) EngineStatus() status.Status { return h.Engine.Status() }

func (h clusterHost) Poll(source string, request sync.Request) {
	if err := h.Engine.Trigger(source, request); err != nil {
		h.log.Debug("another replica's source is not polled here", "source", source, "reason", err)
	}
}

func (h clusterHost) SetLeader(leading bool) {
	h.leader.Store(leading)
	h.wakeEdges()
}

func (h clusterHost) SetLegacy(legacy kube.Legacy) error {
	h.configuring.Lock()
	defer h.configuring.Unlock()
	note, err := json.Marshal(legacy)
	if err == nil {
		err = h.store.SetNote(legacyNote, note)
	}
	if err != nil {
		h.log.Error("the legacy objects are served, but after a restart they will need the API server", "error", err)
	}
	if err := h.Apply(legacy.Extend(h.config.Load())); err != nil {
		return err
	}
	h.legacy = legacy
	return nil
}
