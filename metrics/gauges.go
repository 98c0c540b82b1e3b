package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"catalogsync/catalog"
	"catalogsync/internal/curate"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/status"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("catalogsync_"+name, help, labels, nil)
}

var (
	lastSuccess    = describe("last_success_timestamp_seconds", "When a poll last succeeded; 0 if none has.", "source")
	nextPoll       = describe("next_poll_timestamp_seconds", "When the next poll starts; absent if the source is paused.", "source")
	refreshDue     = describe("refresh_due_timestamp_seconds", "When the schedule calls for the success after the last one; absent if the source is paused.", "source")
	sourceFailing  = describe("source_failing", "1 if the last poll failed.", "source")
	removalsHeld   = describe("removals_held", "Removals that wait for an admin, in a source or a derived catalog.", "source")
	findings       = describe("findings", "Current findings.", "source", "severity")
	rejected       = describe("releases_rejected", "Releases that an error finding keeps from being served.", "source")
	publishFailing = describe("publish_failing", "1 if the last push of images failed; absent if the source or derived catalog does not publish.", "source")
	packages       = describe("catalog_packages", "Packages served.", "catalog")
	bundles        = describe("catalog_bundles", "Distinct bundles served.", "catalog")
	keptOut        = describe("catalog_bundles_kept_out", "Distinct bundles that a rule or a pin keeps out of every channel.", "catalog", "reason")
	waiting        = describe("catalog_waiting", "Bundles that a hold keeps back, and packages that wait for an earlier source.", "catalog", "reason")
	retained       = describe("catalog_retained", "What is served as it was, while its successor waits or its removal is held.", "catalog", "reason")
	unapproved     = describe("catalog_approvals_needed", "Bundles that wait for a person.", "catalog")
	unapprovedFrom = describe("catalog_approval_needed_since_timestamp_seconds", "When the longest wait for a person began; 0 if nothing waits.", "catalog")
	mirrorImages   = describe("mirror_images", "Images that a catalog needs in its mirror, by state; absent without `mirror`.", "catalog", "state")
	mirrorLost     = describe("mirror_images_lost", "Images that the mirror once had, and that are not back yet; absent without `mirror`.", "catalog")
	mirrorBytes    = describe("mirror_fetched_bytes_total", "Bytes of layers fetched for all mirrors.")
	catalogInfo    = describe("catalog_info", "Always 1; the digest is the same on replicas that agree.", "catalog", "digest")
	reloadOK       = describe("config_last_reload_successful", "1 if the config file on disk is the one in use.")
	leader         = describe("kubernetes_leader", "1 on the replica that writes to the API server.")
	kubeProblems   = describe("kubernetes_problems", "Objects that could not be written, or belong to someone else.")
)

type gauges func() status.Status

// Describe sends nothing, which makes this an unchecked collector: its series come and go with the config.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (current gauges) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	setTime := func(desc *prometheus.Desc, at time.Time, source string) {
		if !at.IsZero() {
			set(desc, at.Unix(), source)
		}
	}
	now := current()
	set(reloadOK, oneIf(now.ConfigError == ""))
	for _, s := range now.Sources {
		set(lastSuccess, max(s.LastSuccess.Unix(), 0), s.Name)
		setTime(nextPoll, s.NextPoll, s.Name)
		setTime(refreshDue, s.RefreshDue, s.Name)
		set(sourceFailing, oneIf(s.Phase == status.Failed), s.Name)
		set(removalsHeld, int64(s.RemovalsHeld), s.Name)
		for _, severity := range []catalog.Severity{catalog.Warning, catalog.Error} {
			set(findings, int64(s.Count(severity)), s.Name, string(severity))
		}
		set(rejected, rejectedReleases(s.Findings), s.Name)
	}
	// Sources and catalogs share one set of names, so the released label serves for both.
	for _, p := range now.Publishings() {
		set(publishFailing, oneIf(p.Error != ""), p.Catalog)
	}
	for _, c := range now.Catalogs {
		if !slices.ContainsFunc(now.Sources, func(s status.Source) bool { return s.Name == c.Name }) {
			set(removalsHeld, int64(len(c.Held)), c.Name)
		}
		set(packages, int64(c.Packages), c.Name)
		set(bundles, int64(c.Bundles), c.Name)
		for _, reason := range curate.Reasons() {
			set(keptOut, int64(c.KeptOut[string(reason)]), c.Name, string(reason))
		}
		for _, each := range curate.WaitReasons() {
			reason := string(each)
			set(waiting, int64(c.Waiting[reason]), c.Name, reason)
		}
		for _, reason := range pending.RetainReasons() {
			set(retained, int64(c.Retained[reason]), c.Name, reason)
		}
		set(unapproved, int64(c.NeedsApproval), c.Name)
		set(unapprovedFrom, max(c.NeedsApprovalSince.Unix(), 0), c.Name)
		set(catalogInfo, 1, c.Name, c.Digest)
		if m := c.Mirror; m != nil {
			set(mirrorImages, int64(m.Copied), c.Name, "copied")
			set(mirrorImages, int64(m.Failing), c.Name, "failing")
			set(mirrorImages, int64(m.Images-m.Copied-m.Failing), c.Name, "waiting")
			set(mirrorLost, int64(m.Lost), c.Name)
		}
	}
	out <- prometheus.MustNewConstMetric(mirrorBytes, prometheus.CounterValue, float64(now.MirroredBytes))
	if k := now.Kubernetes; k != nil {
		set(leader, oneIf(k.Leader))
		set(kubeProblems, int64(len(k.Problems)))
	}
}

// rejectedReleases counts a release once, however many errors it has.
func rejectedReleases(findings []catalog.Finding) int64 {
	releases := map[[2]string]bool{}
	for _, finding := range findings {
		if finding.Severity == catalog.Error {
			releases[[2]string{finding.Repository, finding.Release}] = true
		}
	}
	return int64(len(releases))
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
