# The daemon sends a Secret's token to the endpoint that an OperatorSource names, so naming the two is as good as reading that Secret.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: catalogsync-secrets
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [operators.coreos.com]
        apiVersions: ["*"]
        resources: [operatorsources]
        operations: [CREATE, UPDATE]
  variables:
    - name: secret
      expression: object.?spec.?authorizationToken.?secretName.orValue('')
    - name: unchanged
      expression: >-
        oldObject != null && oldObject.?spec.?authorizationToken.?secretName.orValue('') == variables.secret &&
        oldObject.?spec.?endpoint.orValue('') == object.?spec.?endpoint.orValue('') &&
        oldObject.?spec.?registryNamespace.orValue('') == object.?spec.?registryNamespace.orValue('')
  validations:
    - expression: >-
        variables.secret == '' || variables.unchanged ||
        authorizer.group('').resource('secrets').namespace(request.namespace).name(variables.secret).check('get').allowed()
      message: Only someone who may read a Secret can name it in an OperatorSource, or change the endpoint or the registryNamespace that it is used for.
      reason: Forbidden
