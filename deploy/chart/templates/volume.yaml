{{- if and (eq (int .Values.replicas) 1) (not .Values.storage.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: catalogsync
  namespace: {{ quote .Release.Namespace }}
  annotations:
    # The store may hold the last copy of a catalog.
    helm.sh/resource-policy: keep
spec:
  {{- include "catalogsync.claim" . | nindent 2 }}
{{- end }}
