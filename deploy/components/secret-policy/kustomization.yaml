# This needs Kubernetes 1.30. List it after `legacy`, which would give its objects a namespace.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [policy.yaml, binding.yaml]
