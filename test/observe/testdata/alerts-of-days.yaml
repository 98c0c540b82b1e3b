# Cases that last for days, which would be slow at the other file's interval.
rule_files: [rules.yaml]
evaluation_interval: 30m
tests:
  - name: a bundle waits for a person from the second minute, and is approved after four days
    interval: 5m
    input_series:
      - series: 'catalogsync_catalog_approval_needed_since_timestamp_seconds{instance="a", catalog="prod"}'
        values: 0 60x1151 0x30
      - series: 'catalogsync_catalog_approval_needed_since_timestamp_seconds{instance="b", catalog="prod"}'
        values: 0 90x1151 0x30
      - series: 'catalogsync_catalog_approval_needed_since_timestamp_seconds{instance="a", catalog="idle"}'
        values: 0x1183
    alert_rule_test:
      - {alertname: CatalogsyncApprovalOverdue, eval_time: 72h, exp_alerts: []}
      - alertname: CatalogsyncApprovalOverdue
        eval_time: 74h
        exp_alerts:
          - exp_labels: {severity: warning, catalog: prod}
            exp_annotations:
              summary: A bundle has waited for a person for more than three days in catalog prod.
              runbook_url: docs/guides/runbook.md#catalogsyncapprovaloverdue
      - {alertname: CatalogsyncApprovalOverdue, eval_time: 97h, exp_alerts: []}
