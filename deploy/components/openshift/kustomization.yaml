apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # OpenShift assigns the user and the group, and refuses a pod that picks its own.
  - target: {group: apps, name: catalogsync}
    patch: |
      - {op: remove, path: /spec/template/spec/securityContext/fsGroup}
  - target: {kind: RoleBinding, name: catalogsync-catalogs}
    patch: |
      - {op: replace, path: /metadata/namespace, value: openshift-marketplace}
