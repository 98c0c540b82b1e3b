# Status pages, metrics and the webhook. The daemon makes a gRPC Service for each catalog.
apiVersion: v1
kind: Service
metadata:
  name: catalogsync
  namespace: catalogsync
  labels:
    app.kubernetes.io/name: catalogsync
spec:
  selector:
    app.kubernetes.io/name: catalogsync
  ports:
    - {name: http, port: 8080, targetPort: http}
