apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalogsync
spec:
  replicas: 2
  # A rollout stops the next pod only once every node has had time to send clients to the new one.
  minReadySeconds: 5
  template:
    spec:
      # This covers the shutdown delay below, and the 20 seconds that running calls get after it.
      terminationGracePeriodSeconds: 30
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
            # A pod that is told to stop serves on until it has left its Services.
            - {name: CATALOGSYNC_LISTEN_SHUTDOWNDELAY, value: 5s}
      volumes:
        - {name: data, $patch: delete}
