apiVersion: v1
kind: Service
metadata:
  name: catalogsync
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "catalogsync.selector" . | nindent 4 }}
spec:
  selector:
    {{- include "catalogsync.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
