{{- $replicated := gt (int .Values.replicas) 1 }}
{{- if and $replicated .Values.storage.existingClaim }}{{ fail "storage.existingClaim is for one replica, since each needs a volume of its own" }}{{ end }}
{{- $image := required "set image.repository to where you pushed the result of `make image`" .Values.image.repository }}
{{- if regexMatch "[:@][^/]*$" $image }}{{ fail "image.repository ends in a tag or a digest; put that in image.tag or image.digest" }}{{ end }}
{{- $own := list "DATADIR" "LISTEN_GRPC" "LISTEN_HTTP" "LISTEN_SHUTDOWNDELAY" "KUBERNETES_ENABLED" "KUBERNETES_CATALOGNAMESPACE" "KUBERNETES_LEGACYAPI" "KUBERNETES_LEADERELECTION" "KUBERNETES_REPORTINSTALLS" }}
{{- range .Values.env }}
{{- if and (hasPrefix "CATALOGSYNC_" .name) (has (trimPrefix "CATALOGSYNC_" .name) $own) }}{{ fail (printf "env has %s, which the chart sets itself; remove it" .name) }}{{ end }}
{{- end }}
apiVersion: apps/v1
kind: {{ ternary "StatefulSet" "Deployment" $replicated }}
metadata:
  name: catalogsync
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "catalogsync.selector" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if $replicated }}
  serviceName: catalogsync
  podManagementPolicy: Parallel
  minReadySeconds: {{ .Values.shutdownDelaySeconds }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        {{- include "catalogsync.claim" . | nindent 8 }}
  {{- else }}
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels:
      {{- include "catalogsync.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "catalogsync.selector" . | nindent 8 }}
    spec:
      serviceAccountName: catalogsync
      enableServiceLinks: false
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "priorityClassName" }}
      {{- with $value }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- if $replicated }}
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 25 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "catalogsync.selector" . | nindent 14 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        {{- if not .Values.openshift }}
        fsGroup: 65532
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: catalogsync
          image: {{ print $image (ternary (print ":" .Values.image.tag) (print "@" .Values.image.digest) (empty .Values.image.digest)) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --config, /etc/catalogsync/config.yaml]
          # Variables win over the config file, so the file passes through as it was written.
          env:
            - {name: CATALOGSYNC_DATADIR, value: /var/lib/catalogsync/data}
            - {name: CATALOGSYNC_LISTEN_GRPC, value: ":50051"}
            - {name: CATALOGSYNC_LISTEN_HTTP, value: ":8080"}
            - {name: CATALOGSYNC_KUBERNETES_ENABLED, value: "true"}
            - {name: CATALOGSYNC_KUBERNETES_CATALOGNAMESPACE, value: {{ include "catalogsync.catalogNamespace" . | quote }}}
            {{- if .Values.reportInstalls }}
            - {name: CATALOGSYNC_KUBERNETES_REPORTINSTALLS, value: "true"}
            {{- end }}
            {{- if .Values.legacy.enabled }}
            - {name: CATALOGSYNC_KUBERNETES_LEGACYAPI, value: "true"}
            {{- end }}
            {{- if $replicated }}
            - {name: CATALOGSYNC_KUBERNETES_LEADERELECTION, value: "true"}
            - {name: CATALOGSYNC_LISTEN_SHUTDOWNDELAY, value: {{ .Values.shutdownDelaySeconds }}s}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8080}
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
          resources: {{ .Values.resources | default dict | toJson }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/catalogsync, readOnly: true}
            - {name: data, mountPath: /var/lib/catalogsync}
            {{- if or .Values.trustedCAConfigMap .Values.openshift }}
            # Go trusts the certificates in this folder, beside those of the image.
            - {name: trusted-ca, mountPath: /etc/pki/tls/certs, readOnly: true}
            {{- end }}
            {{- range $i, $name := .Values.existingSecrets }}
            - {name: secret-{{ $i }}, mountPath: /etc/secrets/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: catalogsync}
        {{- if not $replicated }}
        - name: data
          persistentVolumeClaim: {claimName: {{ .Values.storage.existingClaim | default "catalogsync" | quote }}}
        {{- end }}
        {{- if .Values.trustedCAConfigMap }}
        - name: trusted-ca
          configMap: {name: {{ quote .Values.trustedCAConfigMap }}}
        {{- else if .Values.openshift }}
        # Naming the key makes the pod wait until OpenShift has written it, since the certificates are read only once.
        - name: trusted-ca
          configMap: {name: catalogsync-trusted-ca, items: [{key: ca-bundle.crt, path: ca-bundle.crt}]}
        {{- end }}
        {{- range $i, $name := .Values.existingSecrets }}
        - name: secret-{{ $i }}
          secret: {secretName: {{ quote $name }}}
        {{- end }}
{{- if $replicated }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: catalogsync
  namespace: {{ quote .Release.Namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "catalogsync.selector" . | nindent 6 }}
{{- end }}
