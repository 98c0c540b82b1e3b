apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Each object names its namespace, because one RoleBinding belongs in OLM's.
resources:
  - namespace.yaml
  - rbac.yaml
  - config.yaml
  - volume.yaml
  - deployment.yaml
  - service.yaml
  - networkpolicy.yaml
images:
  - name: catalogsync
    newName: catalogsync # Where you pushed the result of `make image`.
    newTag: latest
