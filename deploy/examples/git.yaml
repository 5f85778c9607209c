# A kustomization on a branch.
apiVersion: freshet.dev/v1alpha1
kind: Component
metadata:
  name: git
  namespace: freshet-system
spec:
  source:
    git:
      url: https://github.com/stefanprodan/podinfo
      ref: master
  path: kustomize
  targetNamespace: default
