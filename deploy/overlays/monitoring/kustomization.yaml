apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Needs the Prometheus Operator's CRDs. Put another overlay in place of the base to combine the two.
# With a legacy overlay, also add `namespace: openshift-marketplace`, where its pod runs.
resources:
  - ../../base
  - ../../grafana
  - servicemonitor.yaml
  - prometheusrule.yaml
