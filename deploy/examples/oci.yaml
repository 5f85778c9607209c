# Delivers podinfo's manifests from an OCI artifact that `flux push artifact` published.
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
