apiVersion: v1
kind: ConfigMap
metadata:
  name: catalogsync
data:
  config.yaml: |
    dataDir: /var/lib/catalogsync/data
    listen: {grpc: ":50051", http: ":8080"}
    kubernetes:
      enabled: true
      reportInstalls: true
      legacyAPI: true
