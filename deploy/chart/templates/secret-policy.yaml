{{- if and .Values.legacy.enabled (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- $name := print .Release.Name "-secrets" }}
{{ include "catalogsync.shared" (dict "root" . "file" "secret-policy.yaml" "name" $name) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
