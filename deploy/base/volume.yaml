apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: catalogsync
  namespace: catalogsync
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
