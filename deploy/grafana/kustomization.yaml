apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: catalogsync-dashboard
    namespace: catalogsync
    files: [catalogsync.json]
    options:
      disableNameSuffixHash: true
      labels:
        app.kubernetes.io/name: catalogsync
        # What Grafana's dashboard sidecar looks for.
        grafana_dashboard: "1"
