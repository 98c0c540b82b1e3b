{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: catalogsync
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "catalogsync.selector" . | fromYaml) (.Values.serviceMonitor.labels | default dict) | toJson }}
spec:
  selector:
    matchLabels:
      {{- include "catalogsync.selector" . | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
{{- if .Values.alerts.enabled }}
---
{{ include "catalogsync.shared" (dict "root" . "file" "alerts.yaml" "namespace" .Release.Namespace "labels" (.Values.alerts.labels | default dict)) }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: catalogsync-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "catalogsync.selector" . | fromYaml) (.Values.dashboard.labels | default dict) | toJson }}
data:
  {{- dict "catalogsync.json" (.Files.Get "files/dashboard.json") | toYaml | nindent 2 }}
{{- end }}
