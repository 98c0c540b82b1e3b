package metrics

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"catalogsync/internal/report/installs"
)

// Handler serves what a gatherer has, and the installs. Those are collected apart, since what they show depends on who asks.
func Handler(gatherer prometheus.Gatherer, current func(context.Context) installs.Live) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		all := prometheus.Gatherers{gatherer, gaugesOf(current(request.Context()))}
		promhttp.HandlerFor(all, promhttp.HandlerOpts{}).ServeHTTP(w, request)
	})
}

func gaugesOf(live installs.Live) prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	if !live.Watched {
		return registry
	}
	known := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "catalogsync_installs_known", Help: "1 if the cluster's installs can be read; absent without `kubernetes.reportInstalls`.",
	})
	known.Set(float64(oneIf(live.Problem == "")))
	// Prometheus gives the label `namespace` to the daemon's own namespace, and `cluster` to the cluster.
	counts := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "catalogsync_installs", Help: "Operators that the cluster has installed from a catalog, by state."},
		[]string{"catalog", "package", "version", "install_namespace", "state"})
	for _, v := range live.Verdicts {
		counts.WithLabelValues(v.Catalog, v.Package, v.Version, v.Namespace, v.Word()).Inc()
	}
	registry.MustRegister(known, counts)
	return registry
}
