# Delivers a GitLab package, and verifies its signed checksums. Replace the project with your own,
# and create the two Secrets first:
#   kubectl -n freshet-system create secret generic gitlab --from-literal=token=…
#   kubectl -n freshet-system create secret generic cosign --from-file=cosign.pub
apiVersion: freshet.dev/v1alpha1
kind: Component
metadata:
  name: gitlab
  namespace: freshet-system
spec:
  source:
    gitlab:
      project: group/name
      package: manifests
      version: 1.0.0
      files: [install.yaml]
    secretRef: {name: gitlab}
    verify:
      checksums: SHA256SUMS
      publicKeySecretRef: {name: cosign}
  targetNamespace: default
