# One folder of an archive. The path begins at the archive's own root.
apiVersion: freshet.dev/v1alpha1
kind: Component
metadata:
  name: archive
  namespace: freshet-system
spec:
  source:
    http:
      url: https://github.com/stefanprodan/podinfo/archive/refs/heads/master.tar.gz
    interval: 10m
  path: podinfo-master/kustomize
  targetNamespace: default
