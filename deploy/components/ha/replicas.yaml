apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalogsync
spec:
  replicas: 2
  template:
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: catalogsync
      containers:
        - name: catalogsync
          env:
            - {name: CATALOGSYNC_KUBERNETES_LEADERELECTION, value: "true"}
      volumes:
        - {name: data, $patch: delete}
