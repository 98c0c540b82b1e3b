{{- $config := include "catalogsync.config" . | fromYaml }}
{{- with $config.Error }}{{ fail (printf "config is not valid YAML: %s" .) }}{{ end }}
{{- if not (or $config.sources .Values.legacy.enabled) }}{{ fail "config.sources is empty; name a source, or set legacy.enabled" }}{{ end }}
{{- range $key, $value := dict "catalogNamespace" "catalogNamespace" "legacyAPI" "legacy.enabled" "leaderElection" "replicas" }}
{{- if hasKey ($config.kubernetes | default dict) $key }}{{ fail (printf "config.kubernetes.%s would be ignored; set the value %s in its place" $key $value) }}{{ end }}
{{- end }}
{{- if ne (dig "reportInstalls" .Values.reportInstalls ($config.kubernetes | default dict) | empty) (empty .Values.reportInstalls) }}
{{- fail "config.kubernetes.reportInstalls differs from the value reportInstalls, which also grants the rights; set only the value" }}
{{- end }}
{{- with ($config.kubernetes | default dict).namespace }}
{{- if ne (toString .) $.Release.Namespace }}{{ fail "config.kubernetes.namespace is not the release's namespace, where the pods and their rights are; remove it" }}{{ end }}
{{- end }}
{{- if hasKey ($config.listen | default dict) "shutdownDelay" }}{{ fail "config.listen.shutdownDelay would be ignored; set the value shutdownDelaySeconds in its place, which is for more than one replica" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: catalogsync
  namespace: {{ quote .Release.Namespace }}
data:
  {{- dict "config.yaml" (include "catalogsync.config" .) | toYaml | nindent 2 }}
