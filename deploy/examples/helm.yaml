# Delivers the newest 6.x version of a Helm chart, with values.
apiVersion: freshet.dev/v1alpha1
kind: Component
metadata:
  name: helm
  namespace: freshet-system
spec:
  source:
    helm:
      repository: https://stefanprodan.github.io/podinfo
      chart: podinfo
      semver: 6.x
  helmRelease:
    name: podinfo
    values:
      replicaCount: 2
  targetNamespace: default
