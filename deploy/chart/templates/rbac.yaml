{{- $namespace := quote .Release.Namespace }}
{{- /* These objects are outside the release's namespace, so they carry the release's name. */}}
{{- $catalogs := print .Release.Name "-catalogs" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: catalogsync
  namespace: {{ $namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: catalogsync
  namespace: {{ $namespace }}
rules:
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  {{- if gt (int .Values.replicas) 1 }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [catalogsync, catalogsync-replicas]
    verbs: [get, list, watch, update, patch]
  {{- end }}
  {{- if .Values.legacy.enabled }}
  - apiGroups: [operators.coreos.com]
    resources: [operatorsources, catalogsourceconfigs]
    verbs: [get, list, watch, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: catalogsync
  namespace: {{ $namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: catalogsync}
subjects:
  - {kind: ServiceAccount, name: catalogsync, namespace: {{ $namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $catalogs }}
rules:
  - apiGroups: [operators.coreos.com]
    resources: [catalogsources]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
{{- range include "catalogsync.targetNamespaces" . | fromJsonArray }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $catalogs }}
  namespace: {{ quote . }}
  annotations:
    # The daemon learns of an upgrade after Helm has made it, and needs this right then to delete a CatalogSource that has gone or moved.
    helm.sh/resource-policy: keep
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $catalogs }}}
subjects:
  - {kind: ServiceAccount, name: catalogsync, namespace: {{ $namespace }}}
{{- end }}
{{- if .Values.legacy.enabled }}
---
# A CatalogSourceConfig may name any targetNamespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $catalogs }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $catalogs }}}
subjects:
  - {kind: ServiceAccount, name: catalogsync, namespace: {{ $namespace }}}
{{- end }}
{{- if .Values.reportInstalls }}
{{- $installs := print .Release.Name "-installs" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $installs }}
rules:
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions, catalogsources]
    verbs: [list, watch]
  - apiGroups: [operators.coreos.com]
    resources: [clusterserviceversions]
    verbs: [get]
  - apiGroups: [olm.operatorframework.io]
    resources: [clusterextensions, clustercatalogs]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $installs }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $installs }}}
subjects:
  - {kind: ServiceAccount, name: catalogsync, namespace: {{ $namespace }}}
{{- end }}
