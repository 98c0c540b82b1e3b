{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: catalogsync
  namespace: {{ quote .Release.Namespace }}
spec:
  podSelector:
    matchLabels:
      {{- include "catalogsync.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson $policy.grpcNamespaces }}}
      ports:
        - {port: 50051}
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels:
              catalogsync/http-client: "true"
        {{- with $policy.httpNamespaces }}
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
        {{- end }}
      ports:
        - {port: 8080}
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        - {port: 5353, protocol: UDP}
        - {port: 5353, protocol: TCP}
    - ports:
        {{- range include "catalogsync.egressPorts" . | fromJsonArray }}
        - {port: {{ . }}}
        {{- end }}
    - to:
        - podSelector:
            matchLabels:
              {{- include "catalogsync.selector" . | nindent 14 }}
      ports:
        - {port: 8080}
{{- if $policy.hostedControlPlane }}
---
{{ include "catalogsync.shared" (dict "root" . "file" "hosted.yaml" "namespace" .Release.Namespace) }}
{{- end }}
{{- end }}
{{- if $policy.unpackEgress }}
{{- range include "catalogsync.targetNamespaces" . | fromJsonArray }}
---
{{ include "catalogsync.shared" (dict "root" $ "file" "unpack-egress.yaml" "name" (print $.Release.Name "-unpack") "namespace" .) }}
{{- end }}
{{- end }}
