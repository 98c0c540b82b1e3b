apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
# Marketplace's manifests name this namespace. It is not ours, so it is neither made nor labelled here.
namespace: openshift-marketplace
resources:
  - ../../crds
  - rbac.yaml
patches:
  - target: {kind: Namespace}
    patch: |
      {$patch: delete, apiVersion: v1, kind: Namespace, metadata: {name: catalogsync}}
  - target: {kind: Role, name: catalogsync}
    patch: |
      - op: add
        path: /rules/-
        value:
          apiGroups: [operators.coreos.com]
          resources: [operatorsources, catalogsourceconfigs]
          verbs: [get, list, watch, patch]
  - target: {kind: ConfigMap, name: catalogsync}
    path: config.yaml
