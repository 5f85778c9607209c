
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  finalizers:
  - finalizers.fluxcd.io
  labels:
    world: world-1
  name: apps
  namespace: world-1
spec:
  images:
  - name: none
    newName: mirror.test/web
    newTag: v2
  patches:
  - patch: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: upstream}, spec: {template: {spec: {containers: [{name: web, env: [{name: FIRST, value: x}]}]}}}}"
  path: "./apps"
  postBuild:
    substituteFrom:
    - kind: Secret
      name: values
  prune: true
  sourceRef:
    kind: GitRepository
    name: repo
  targetNamespace: apps-world-1
