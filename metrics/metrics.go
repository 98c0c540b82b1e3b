// Package metrics holds catalogsync's Prometheus collectors.
package metrics

import (
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"catalogsync/internal/status"
	"catalogsync/internal/version"
)

// Metrics counts events. Gauges are read from the status at each scrape, so they cannot go stale.
type Metrics struct {
	syncs, changes, calls, requests *prometheus.CounterVec
	syncSeconds, requestSeconds     *prometheus.HistogramVec

	mu                sync.RWMutex
	sources, catalogs []string
}

// New registers the collectors. The two functions are called at each scrape.
func New(registerer prometheus.Registerer, current func() status.Status, storeBytes func() int64) *Metrics {
	factory := promauto.With(registerer)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help, label string, buckets []float64) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{label})
	}
	registerer.MustRegister(gauges(current))
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "catalogsync_store_bytes", Help: "Bytes that the store takes on disk."},
		func() float64 { return float64(storeBytes()) })
	factory.NewGauge(prometheus.GaugeOpts{
		Name: "catalogsync_build_info", Help: "Always 1; the labels name the build.",
		ConstLabels: prometheus.Labels{"version": version.String(), "goversion": runtime.Version()},
	}).Set(1)
	return &Metrics{
		syncs:    counter("catalogsync_syncs_total", "Polls, by result: updated, unchanged or failed.", "source", "result"),
		changes:  counter("catalogsync_package_changes_total", "Packages added, updated and removed.", "source", "change"),
		calls:    counter("catalogsync_grpc_requests_total", "Calls to the registry API.", "catalog", "method", "code"),
		requests: counter("app_registry_request_total", "Registry requests that got a reply, retries included.", "code", "method", "opsrc"),
		// An idle poll takes milliseconds, and a first sync under a rate limit takes minutes.
		syncSeconds:    histogram("catalogsync_sync_duration_seconds", "How long polls take.", "source", prometheus.ExponentialBuckets(0.01, 3, 11)),
		requestSeconds: histogram("app_registry_request_duration_seconds", "Time until a registry's reply begins.", "opsrc", prometheus.DefBuckets),
	}
}

// Track says which sources and catalogs exist. The series of all others go away,
// and those of new sources start at zero, so that their first increase shows.
func (m *Metrics) Track(sources, catalogs []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range m.sources {
		if !slices.Contains(sources, name) {
			for _, vector := range []*prometheus.MetricVec{m.syncs.MetricVec, m.changes.MetricVec, m.syncSeconds.MetricVec} {
				vector.DeletePartialMatch(prometheus.Labels{"source": name})
			}
			m.requests.DeletePartialMatch(prometheus.Labels{"opsrc": name})
			m.requestSeconds.DeletePartialMatch(prometheus.Labels{"opsrc": name})
		}
	}
	for _, name := range m.catalogs {
		if !slices.Contains(catalogs, name) {
			m.calls.DeletePartialMatch(prometheus.Labels{"catalog": name})
		}
	}
	for _, name := range sources {
		for _, result := range []string{"updated", "unchanged", "failed"} {
			m.syncs.WithLabelValues(name, result)
		}
		for _, change := range []string{"added", "updated", "removed"} {
			m.changes.WithLabelValues(name, change)
		}
	}
	m.sources, m.catalogs = sources, catalogs
}

// Synced counts a poll whose result is updated, unchanged or failed.
func (m *Metrics) Synced(source, result string, duration time.Duration) {
	m.syncs.WithLabelValues(source, result).Inc()
	m.syncSeconds.WithLabelValues(source).Observe(duration.Seconds())
}

// Changed counts a package that was added, updated or removed.
func (m *Metrics) Changed(source, change string) { m.changes.WithLabelValues(source, change).Inc() }

// Called counts a gRPC call. One to a catalog that does not exist, or no longer does, has an empty label.
func (m *Metrics) Called(catalog, method, code string) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if !slices.Contains(m.catalogs, catalog) {
		catalog = ""
	}
	m.calls.WithLabelValues(catalog, method, code).Inc()
}

// Transport counts a source's requests under marketplace's names, so that its alerts keep working.
func (m *Metrics) Transport(source string, next http.RoundTripper) http.RoundTripper {
	labels := prometheus.Labels{"opsrc": source}
	return promhttp.InstrumentRoundTripperCounter(m.requests.MustCurryWith(labels),
		promhttp.InstrumentRoundTripperDuration(m.requestSeconds.MustCurryWith(labels), next))
}
