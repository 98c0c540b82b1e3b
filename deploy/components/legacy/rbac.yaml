# A CatalogSourceConfig may name any targetNamespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: catalogsync-catalogs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: catalogsync-catalogs}
subjects:
  - {kind: ServiceAccount, name: catalogsync, namespace: catalogsync}
