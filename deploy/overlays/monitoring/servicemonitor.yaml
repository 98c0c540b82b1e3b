apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: catalogsync
  namespace: catalogsync
  labels:
    app.kubernetes.io/name: catalogsync
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: catalogsync
  endpoints:
    - port: http
      interval: 30s
