# Delivers one folder of an archive. The path starts at the root of the archive, so the path
# includes the archive's top folder.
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
