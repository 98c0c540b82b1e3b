apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalogsync
  namespace: catalogsync
  labels:
    app.kubernetes.io/name: catalogsync
spec:
  replicas: 1
  # The store has one writer, so a rolling update would wait for its lock.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: catalogsync
  template:
    metadata:
      labels:
        app.kubernetes.io/name: catalogsync
    spec:
      serviceAccountName: catalogsync
      # Kubernetes would otherwise set CATALOGSYNC_… variables for our Services, and the config reads that prefix.
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: catalogsync
          image: catalogsync
          imagePullPolicy: IfNotPresent
          args: [run, --config, /etc/catalogsync/config.yaml]
          ports:
            # Some releases of OLM may connect to no other port.
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8080}
          # Nothing listens until the store is loaded, which after an upgrade may mean compiling it again.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 600
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # docs/performance.md has the measurements.
          resources:
            requests: {cpu: 10m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/catalogsync, readOnly: true}
            - {name: data, mountPath: /var/lib/catalogsync}
      volumes:
        - name: config
          configMap: {name: catalogsync}
        - name: data
          persistentVolumeClaim: {claimName: catalogsync}
