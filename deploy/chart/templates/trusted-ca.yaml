{{- if and .Values.openshift (not .Values.trustedCAConfigMap) }}
{{ include "catalogsync.shared" (dict "root" . "file" "trusted-ca.yaml" "namespace" .Release.Namespace) }}
{{- end }}
