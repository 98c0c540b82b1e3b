apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: catalogsync-secrets
spec:
  policyName: catalogsync-secrets
  validationActions: [Deny]
