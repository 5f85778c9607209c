# Delivers a kustomization from a branch of a Git repository.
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
