apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [disruption-budget.yaml]
patches:
  - target: {kind: PersistentVolumeClaim, name: catalogsync}
    patch: |
      {$patch: delete, apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: catalogsync}}
  - target: {kind: Deployment, name: catalogsync}
    path: replicas.yaml
  - target: {kind: Deployment, name: catalogsync}
    path: statefulset.yaml
    options: {allowKindChange: true}
  - target: {kind: Role, name: catalogsync}
    patch: |
      - op: add
        path: /rules/-
        value: {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
      - op: add
        path: /rules/-
        value:
          apiGroups: [coordination.k8s.io]
          resources: [leases]
          resourceNames: [catalogsync, catalogsync-replicas]
          verbs: [get, list, watch, update, patch]
