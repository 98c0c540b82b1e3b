# On OpenShift's hosted control planes, OLM runs outside the cluster, and dials in through an agent on the host network.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: catalogsync-hosted
  namespace: catalogsync
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: catalogsync
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              policy-group.network.openshift.io/host-network: ""
      ports:
        - {port: 50051}
