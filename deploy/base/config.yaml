# The name has no hash, so an edit is reloaded with no restart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: catalogsync
  namespace: catalogsync
data:
  config.yaml: |
    dataDir: /var/lib/catalogsync/data
    listen: {grpc: ":50051", http: ":8080"}
    kubernetes:
      enabled: true
      reportInstalls: true
      catalogNamespace: olm
    sources:
      - name: community
        endpoint: https://quay.example.com/cnr
        registryNamespace: community-operators
        displayName: Community Operators
