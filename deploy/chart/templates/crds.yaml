{{- if and .Values.legacy.enabled .Values.legacy.crds }}
{{- range list "operatorsources.yaml" "catalogsourceconfigs.yaml" }}
---
# Deleting a CRD would delete every object of its kind.
{{ include "catalogsync.shared" (dict "root" $ "file" . "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- end }}
{{- end }}
