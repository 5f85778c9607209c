# podinfo's manifests, as `flux push artifact` publishes them.
apiVersion: freshet.dev/v1alpha1
kind: Component
metadata:
  name: oci
  namespace: freshet-system
spec:
  source:
    oci:
      repository: ghcr.io/stefanprodan/manifests/podinfo
      version: latest
  targetNamespace: default
