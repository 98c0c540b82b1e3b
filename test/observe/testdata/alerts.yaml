# Cases for `promtool test rules`. The test puts the PrometheusRule's spec beside them, as rules.yaml.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: one replica stops refreshing, and recovers
    interval: 1m
    input_series:
      - series: 'catalogsync_refresh_due_timestamp_seconds{instance="a", source="main"}'
        values: 600+60x90
      - series: 'catalogsync_refresh_due_timestamp_seconds{instance="b", source="main"}'
        values: 600x59 4200+60x30
    alert_rule_test:
      - {alertname: CatalogsyncSourceStale, eval_time: 30m, exp_alerts: []}
      - alertname: CatalogsyncSourceStale
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, source: main}
            exp_annotations:
              summary: Source main has missed its scheduled refresh.
              runbook_url: docs/guides/runbook.md#catalogsyncsourcestale
      - {alertname: CatalogsyncSourceStale, eval_time: 62m, exp_alerts: []}

  - name: a nightly source is fresh all day, and stale once it misses a night
    interval: 1m
    input_series:
      - series: 'catalogsync_refresh_due_timestamp_seconds{instance="a", source="main"}'
        values: 86400x1440 172800x1500
      - series: 'catalogsync_last_success_timestamp_seconds{instance="a", source="main"}'
        values: 0x1440 86400x1500
    alert_rule_test:
      - {alertname: CatalogsyncSourceStale, eval_time: 23h, exp_alerts: []}
      - {alertname: CatalogsyncSourceStale, eval_time: 24h30m, exp_alerts: []}
      - {alertname: CatalogsyncSourceStale, eval_time: 47h, exp_alerts: []}
      - alertname: CatalogsyncSourceStale
        eval_time: 48h30m
        exp_alerts:
          - exp_labels: {severity: warning, source: main}
            exp_annotations:
              summary: Source main has missed its scheduled refresh.
              runbook_url: docs/guides/runbook.md#catalogsyncsourcestale

  - name: a paused source has no due time
    interval: 1m
    input_series:
      - series: 'catalogsync_last_success_timestamp_seconds{instance="a", source="main"}'
        values: 0x3000
      - series: 'catalogsync_source_failing{instance="a", source="main"}'
        values: 0x3000
    alert_rule_test:
      - {alertname: CatalogsyncSourceStale, eval_time: 48h, exp_alerts: []}
      - {alertname: CatalogsyncSourceFailing, eval_time: 48h, exp_alerts: []}

  - name: a short outage, then a long one
    interval: 1m
    input_series:
      - series: 'catalogsync_source_failing{instance="a", source="main"}'
        values: 1x10 0x9 1x29 0x10
      - series: 'catalogsync_source_failing{instance="b", source="main"}'
        values: 1x10 0x9 1x29 0x10
    alert_rule_test:
      - {alertname: CatalogsyncSourceFailing, eval_time: 10m, exp_alerts: []}
      - {alertname: CatalogsyncSourceFailing, eval_time: 30m, exp_alerts: []}
      - alertname: CatalogsyncSourceFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, source: main}
            exp_annotations:
              summary: Polls of source main keep failing. Its last good content is served.
              runbook_url: docs/guides/runbook.md#catalogsyncsourcefailing
      - {alertname: CatalogsyncSourceFailing, eval_time: 55m, exp_alerts: []}

  - name: two replicas hold the same removals
    interval: 1m
    input_series:
      - series: 'catalogsync_removals_held{instance="a", source="main"}'
        values: 0x9 12x19 0x10
      - series: 'catalogsync_removals_held{instance="b", source="main"}'
        values: 0x9 12x19 0x10
    alert_rule_test:
      - {alertname: CatalogsyncRemovalsHeld, eval_time: 9m, exp_alerts: []}
      - alertname: CatalogsyncRemovalsHeld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, source: main}
            exp_annotations:
              summary: Source or catalog main holds back 12 removals until an admin allows them.
              runbook_url: docs/guides/runbook.md#catalogsyncremovalsheld
      - {alertname: CatalogsyncRemovalsHeld, eval_time: 35m, exp_alerts: []}

  - name: a rejected release is followed by a good one
    interval: 1m
    input_series:
      - series: 'catalogsync_releases_rejected{instance="a", source="main"}'
        values: 0x19 1x29 0x10
      - series: 'catalogsync_findings{instance="a", source="main", severity="warning"}'
        values: 7x60
    alert_rule_test:
      - {alertname: CatalogsyncReleaseRejected, eval_time: 19m, exp_alerts: []}
      - alertname: CatalogsyncReleaseRejected
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, source: main}
            exp_annotations:
              summary: Source main has a release that was rejected or cannot be fetched.
              runbook_url: docs/guides/runbook.md#catalogsyncreleaserejected
      - {alertname: CatalogsyncReleaseRejected, eval_time: 55m, exp_alerts: []}

  - name: one replica refuses the config
    interval: 1m
    input_series:
      - series: 'catalogsync_config_last_reload_successful{instance="a"}'
        values: 1x40
      - series: 'catalogsync_config_last_reload_successful{instance="b"}'
        values: 1x9 0x19 1x10
    alert_rule_test:
      - {alertname: CatalogsyncReloadFailed, eval_time: 9m, exp_alerts: []}
      - alertname: CatalogsyncReloadFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The config file was refused, and the daemon would not start with it.
              runbook_url: docs/guides/runbook.md#catalogsyncreloadfailed
      - {alertname: CatalogsyncReloadFailed, eval_time: 35m, exp_alerts: []}

  - name: the leader cannot publish
    interval: 1m
    input_series:
      - series: 'catalogsync_publish_failing{instance="a", source="main"}'
        values: 0x19 1x29 0x10
      - series: 'catalogsync_publish_failing{instance="b", source="main"}'
        values: 0x60
    alert_rule_test:
      - {alertname: CatalogsyncPublishFailing, eval_time: 19m, exp_alerts: []}
      - alertname: CatalogsyncPublishFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, source: main}
            exp_annotations:
              summary: The images of catalog main cannot be pushed.
              runbook_url: docs/guides/runbook.md#catalogsyncpublishfailing
      - {alertname: CatalogsyncPublishFailing, eval_time: 55m, exp_alerts: []}

  - name: a mirror copies an update, and later cannot copy an image
    interval: 1m
    input_series:
      - series: 'catalogsync_mirror_images{instance="a", catalog="prod", state="copied"}'
        values: 40x200
      - series: 'catalogsync_mirror_images{instance="a", catalog="prod", state="waiting"}'
        values: 9x30 0x170
      - series: 'catalogsync_mirror_images{instance="a", catalog="prod", state="failing"}'
        values: 0x69 2x90 0x40
    alert_rule_test:
      - {alertname: CatalogsyncMirrorBehind, eval_time: 65m, exp_alerts: []}
      - alertname: CatalogsyncMirrorBehind
        eval_time: 140m
        exp_alerts:
          - exp_labels: {severity: warning, catalog: prod}
            exp_annotations:
              summary: The mirror of catalog prod lacks 2 images. The bundles that need them wait.
              runbook_url: docs/guides/runbook.md#catalogsyncmirrorbehind
      - {alertname: CatalogsyncMirrorBehind, eval_time: 170m, exp_alerts: []}

  - name: a replica lags by one poll, and later for good
    interval: 1m
    input_series:
      - series: 'catalogsync_catalog_info{instance="a", catalog="main", digest="old"}'
        values: 1x9 stale
      - series: 'catalogsync_catalog_info{instance="a", catalog="main", digest="new"}'
        values: _x10 1x49 stale
      - series: 'catalogsync_catalog_info{instance="a", catalog="main", digest="newest"}'
        values: _x60 1x60
      - series: 'catalogsync_catalog_info{instance="b", catalog="main", digest="old"}'
        values: 1x19 stale
      - series: 'catalogsync_catalog_info{instance="b", catalog="main", digest="new"}'
        values: _x20 1x100
    alert_rule_test:
      - {alertname: CatalogsyncReplicasDisagree, eval_time: 19m, exp_alerts: []}
      - {alertname: CatalogsyncReplicasDisagree, eval_time: 55m, exp_alerts: []}
      - alertname: CatalogsyncReplicasDisagree
        eval_time: 95m
        exp_alerts:
          - exp_labels: {severity: warning, catalog: main}
            exp_annotations:
              summary: Replicas serve different content as catalog main.
              runbook_url: docs/guides/runbook.md#catalogsyncreplicasdisagree

  - name: two installations may differ
    interval: 1m
    input_series:
      - series: 'catalogsync_catalog_info{instance="a", namespace="prod", catalog="main", digest="old"}'
        values: 1x60
      - series: 'catalogsync_catalog_info{instance="b", namespace="test", catalog="main", digest="new"}'
        values: 1x60
    alert_rule_test:
      - {alertname: CatalogsyncReplicasDisagree, eval_time: 55m, exp_alerts: []}

  - name: one replica goes, then the other
    interval: 1m
    input_series:
      - series: 'catalogsync_build_info{instance="a"}'
        values: 1x5 stale
      - series: 'catalogsync_build_info{instance="b"}'
        values: 1x20 stale
    alert_rule_test:
      - {alertname: CatalogsyncAbsent, eval_time: 20m, exp_alerts: []}
      - alertname: CatalogsyncAbsent
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No catalogsync answers Prometheus. While a catalog is down, OLM installs nothing in the namespaces that see it.
              runbook_url: docs/guides/runbook.md#catalogsyncabsent

  - name: one cluster of a fleet falls silent
    interval: 1m
    input_series:
      - series: 'catalogsync_build_info{cluster="east", instance="a"}'
        values: 1x5 stale
      - series: 'catalogsync_build_info{cluster="west", instance="a"}'
        values: 1x5 stale
      - series: 'catalogsync_build_info{cluster="west", instance="b"}'
        values: 1x30
    alert_rule_test:
      - alertname: CatalogsyncAbsent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, cluster: east}
            exp_annotations:
              summary: No catalogsync answers Prometheus. While a catalog is down, OLM installs nothing in the namespaces that see it.
              runbook_url: docs/guides/runbook.md#catalogsyncabsent

  - name: two clusters run a blocked version, and the one with two replicas upgrades
    interval: 1m
    input_series:
      - series: 'catalogsync_installs{cluster="east", instance="a", catalog="prod", package="cache", version="1.0.0", install_namespace="team", state="blocked"}'
        values: 1x9 stale
      - series: 'catalogsync_installs{cluster="east", instance="b", catalog="prod", package="cache", version="1.0.0", install_namespace="team", state="blocked"}'
        values: 1x9 stale
      - series: 'catalogsync_installs{cluster="east", instance="a", catalog="prod", package="cache", version="1.1.0", install_namespace="team", state="current"}'
        values: _x10 1x10
      - series: 'catalogsync_installs{cluster="west", instance="a", catalog="prod", package="cache", version="1.0.0", install_namespace="team", state="blocked"}'
        values: 1x20
    alert_rule_test:
      - alertname: CatalogsyncInstallBlocked
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east, catalog: prod, package: cache, version: 1.0.0, install_namespace: team}
            exp_annotations:
              summary: cache 1.0.0 is installed in team, and catalog prod blocks that version.
              runbook_url: docs/guides/runbook.md#catalogsyncinstallblocked
          - exp_labels: {severity: warning, cluster: west, catalog: prod, package: cache, version: 1.0.0, install_namespace: team}
            exp_annotations:
              summary: cache 1.0.0 is installed in team, and catalog prod blocks that version.
              runbook_url: docs/guides/runbook.md#catalogsyncinstallblocked
      - alertname: CatalogsyncInstallBlocked
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: west, catalog: prod, package: cache, version: 1.0.0, install_namespace: team}
            exp_annotations:
              summary: cache 1.0.0 is installed in team, and catalog prod blocks that version.
              runbook_url: docs/guides/runbook.md#catalogsyncinstallblocked
      - {alertname: CatalogsyncInstallRemoved, eval_time: 5m, exp_alerts: []}

  - name: a new store cannot judge yet, then lacks the package, and then has it; the scrape comes through a proxy
    interval: 1m
    input_series:
      - series: 'catalogsync_installs{instance="a", catalog="prod", package="cache", version="1.0.0", install_namespace="", state="unknown"}'
        values: 1x9 stale
      - series: 'catalogsync_installs{instance="a", catalog="prod", package="cache", version="1.0.0", install_namespace="", state="removed"}'
        values: _x10 1x9 stale
      - series: 'catalogsync_installs{instance="a", catalog="prod", package="cache", version="1.0.0", install_namespace="", state="behind"}'
        values: _x20 1x10
    alert_rule_test:
      - {alertname: CatalogsyncInstallRemoved, eval_time: 9m, exp_alerts: []}
      - alertname: CatalogsyncInstallRemoved
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, catalog: prod, package: cache, version: 1.0.0}
            exp_annotations:
              summary: cache 1.0.0 is installed, and catalog prod no longer has the package.
              runbook_url: docs/guides/runbook.md#catalogsyncinstallremoved
      - {alertname: CatalogsyncInstallBlocked, eval_time: 12m, exp_alerts: []}
      - {alertname: CatalogsyncInstallRemoved, eval_time: 21m, exp_alerts: []}

  - name: an install is stranded for a moment, and later for good
    interval: 1m
    input_series:
      - series: 'catalogsync_installs{instance="a", catalog="prod", package="cache", version="1.0.0", install_namespace="team", state="stranded"}'
        values: 1x9 stale _x19 1x30
    alert_rule_test:
      - {alertname: CatalogsyncInstallStranded, eval_time: 9m, exp_alerts: []}
      - {alertname: CatalogsyncInstallStranded, eval_time: 20m, exp_alerts: []}
      - alertname: CatalogsyncInstallStranded
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, catalog: prod, package: cache, version: 1.0.0, install_namespace: team}
            exp_annotations:
              summary: cache 1.0.0 is installed in team, and catalog prod has no upgrades from it to the head.
              runbook_url: docs/guides/runbook.md#catalogsyncinstallstranded

  - name: one replica cannot read the cluster for a while
    interval: 1m
    input_series:
      - series: 'catalogsync_installs_known{instance="a"}'
        values: 1x40
      - series: 'catalogsync_installs_known{instance="b"}'
        values: 0x29 1x10
    alert_rule_test:
      - {alertname: CatalogsyncInstallsUnknown, eval_time: 10m, exp_alerts: []}
      - alertname: CatalogsyncInstallsUnknown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The daemon cannot read what the cluster has installed, so the alerts on installs may miss something.
              runbook_url: docs/guides/runbook.md#catalogsyncinstallsunknown
      - {alertname: CatalogsyncInstallsUnknown, eval_time: 31m, exp_alerts: []}

  - name: two clusters serve different catalogs of one name
    interval: 1m
    input_series:
      - series: 'catalogsync_catalog_info{cluster="east", instance="a", catalog="main", digest="old"}'
        values: 1x60
      - series: 'catalogsync_catalog_info{cluster="west", instance="a", catalog="main", digest="new"}'
        values: 1x60
    alert_rule_test:
      - {alertname: CatalogsyncReplicasDisagree, eval_time: 50m, exp_alerts: []}
