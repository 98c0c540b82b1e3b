# The spec is a plain Prometheus rule file. test/observe runs promtool on it.
# The label `cluster` keeps apart the clusters of a fleet that share a Prometheus. It need not exist.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: catalogsync
  namespace: catalogsync
  labels:
    app.kubernetes.io/name: catalogsync
spec:
  groups:
    - name: catalogsync
      rules:
        # The due time follows each source's own schedule, and a paused source has none.
        - alert: CatalogsyncSourceStale
          expr: time() - min by (cluster, job, namespace, source) (catalogsync_refresh_due_timestamp_seconds) > 15 * 60
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "Source {{ $labels.source }} has missed its scheduled refresh."
            runbook_url: docs/guides/runbook.md#catalogsyncsourcestale
        - alert: CatalogsyncSourceFailing
          expr: max by (cluster, job, namespace, source) (catalogsync_source_failing) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Polls of source {{ $labels.source }} keep failing. Its last good content is served."
            runbook_url: docs/guides/runbook.md#catalogsyncsourcefailing
        # For a derived catalog, the label `source` has its name.
        - alert: CatalogsyncRemovalsHeld
          expr: max by (cluster, job, namespace, source) (catalogsync_removals_held) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "Source or catalog {{ $labels.source }} holds back {{ $value }} removals until an admin allows them."
            runbook_url: docs/guides/runbook.md#catalogsyncremovalsheld
        # Three days let a weekend pass. The time is 0 while nothing waits.
        - alert: CatalogsyncApprovalOverdue
          expr: time() - min by (cluster, job, namespace, catalog) (catalogsync_catalog_approval_needed_since_timestamp_seconds > 0) > 3 * 24 * 3600
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: "A bundle has waited for a person for more than three days in catalog {{ $labels.catalog }}."
            runbook_url: docs/guides/runbook.md#catalogsyncapprovaloverdue
        # The wait lets the retries of a failed download pass.
        - alert: CatalogsyncReleaseRejected
          expr: max by (cluster, job, namespace, source) (catalogsync_releases_rejected) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Source {{ $labels.source }} has a release that was rejected or cannot be fetched."
            runbook_url: docs/guides/runbook.md#catalogsyncreleaserejected
        - alert: CatalogsyncReloadFailed
          expr: min by (cluster, job, namespace) (catalogsync_config_last_reload_successful) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The config file was refused, and the daemon would not start with it.
            runbook_url: docs/guides/runbook.md#catalogsyncreloadfailed
        - alert: CatalogsyncPublishFailing
          expr: max by (cluster, job, namespace, source) (catalogsync_publish_failing) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "The images of catalog {{ $labels.source }} cannot be pushed."
            runbook_url: docs/guides/runbook.md#catalogsyncpublishfailing
        # The wait lets an ordinary update be copied.
        - alert: CatalogsyncMirrorBehind
          expr: max by (cluster, job, namespace, catalog) (sum without (state) (catalogsync_mirror_images{state!="copied"})) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: "The mirror of catalog {{ $labels.catalog }} lacks {{ $value }} images. The bundles that need them wait."
            runbook_url: docs/guides/runbook.md#catalogsyncmirrorbehind
        # Every replica reports the same installs, so these take the maximum.
        - alert: CatalogsyncInstallBlocked
          expr: max by (cluster, job, namespace, catalog, package, version, install_namespace) (catalogsync_installs{state="blocked"}) > 0
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.package }} {{ $labels.version }} is installed{{ with $labels.install_namespace }} in {{ . }}{{ end }}, and catalog {{ $labels.catalog }} blocks that version."
            runbook_url: docs/guides/runbook.md#catalogsyncinstallblocked
        - alert: CatalogsyncInstallRemoved
          expr: max by (cluster, job, namespace, catalog, package, version, install_namespace) (catalogsync_installs{state="removed"}) > 0
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.package }} {{ $labels.version }} is installed{{ with $labels.install_namespace }} in {{ . }}{{ end }}, and catalog {{ $labels.catalog }} no longer has the package."
            runbook_url: docs/guides/runbook.md#catalogsyncinstallremoved
        # The wait lets a release arrive whose bundles are pushed one by one.
        - alert: CatalogsyncInstallStranded
          expr: max by (cluster, job, namespace, catalog, package, version, install_namespace) (catalogsync_installs{state="stranded"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.package }} {{ $labels.version }} is installed{{ with $labels.install_namespace }} in {{ . }}{{ end }}, and catalog {{ $labels.catalog }} has no upgrades from it to the head."
            runbook_url: docs/guides/runbook.md#catalogsyncinstallstranded
        - alert: CatalogsyncInstallsUnknown
          expr: min by (cluster, job, namespace) (catalogsync_installs_known) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The daemon cannot read what the cluster has installed, so the alerts on installs may miss something.
            runbook_url: docs/guides/runbook.md#catalogsyncinstallsunknown
        # On a cron schedule, replicas poll within 30 seconds of each other. On an interval they may be a whole
        # interval apart, so keep `for` above the longest one.
        - alert: CatalogsyncReplicasDisagree
          expr: count by (cluster, job, namespace, catalog) (count by (cluster, job, namespace, catalog, digest) (catalogsync_catalog_info)) > 1
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "Replicas serve different content as catalog {{ $labels.catalog }}."
            runbook_url: docs/guides/runbook.md#catalogsyncreplicasdisagree
        # In a fleet, the other clusters would hide one that has fallen silent, and whose other alerts have ended with that.
        - alert: CatalogsyncAbsent
          expr: |
            absent(catalogsync_build_info)
            or (group by (cluster) (last_over_time(catalogsync_build_info{cluster!=""}[1d])) unless group by (cluster) (catalogsync_build_info))
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No catalogsync answers Prometheus. While a catalog is down, OLM installs nothing in the namespaces that see it.
            runbook_url: docs/guides/runbook.md#catalogsyncabsent
