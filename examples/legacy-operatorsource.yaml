# For deploy/overlays/legacy. This gives CatalogSource openshift-marketplace/my-operators.
apiVersion: operators.coreos.com/v1
kind: OperatorSource
metadata:
  name: my-operators
  namespace: openshift-marketplace
  labels:
    opsrc-provider: my-team
spec:
  type: appregistry
  endpoint: https://quay.example.com/cnr
  registryNamespace: my-operators
  displayName: My Operators
  publisher: My Team
  # For private repositories: a Secret in this namespace, with the key `token`.
  # authorizationToken: {secretName: my-token}
