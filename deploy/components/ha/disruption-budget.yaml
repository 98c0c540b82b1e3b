apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: catalogsync
  namespace: catalogsync
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: catalogsync
