# OLM's Jobs that unpack bundle images must reach the API server, whose address and port differ from cluster to cluster.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: catalogsync-unpack
  namespace: olm
spec:
  podSelector:
    matchExpressions:
      - {key: operatorframework.io/bundle-unpack-ref, operator: Exists}
  policyTypes: [Egress]
  egress:
    - {}
