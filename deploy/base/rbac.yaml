apiVersion: v1
kind: ServiceAccount
metadata:
  name: catalogsync
  namespace: catalogsync
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: catalogsync
  namespace: catalogsync
rules:
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: catalogsync
  namespace: catalogsync
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: catalogsync}
subjects:
  - {kind: ServiceAccount, name: catalogsync, namespace: catalogsync}
---
# This grants nothing by itself. Bind it in each namespace that gets CatalogSources.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: catalogsync-catalogs
rules:
  - apiGroups: [operators.coreos.com]
    resources: [catalogsources]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: catalogsync-catalogs
  namespace: olm
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: catalogsync-catalogs}
subjects:
  - {kind: ServiceAccount, name: catalogsync, namespace: catalogsync}
---
# This is for `kubernetes.reportInstalls`. Without it the daemon serves as usual, and says that it cannot report.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: catalogsync-installs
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
  name: catalogsync-installs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: catalogsync-installs}
subjects:
  - {kind: ServiceAccount, name: catalogsync, namespace: catalogsync}
