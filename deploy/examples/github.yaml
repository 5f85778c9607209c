# The newest 1.x of cert-manager. Without a token GitHub allows 60 requests an hour, hence the interval.
apiVersion: freshet.dev/v1alpha1
kind: Component
metadata:
  name: github
  namespace: freshet-system
spec:
  source:
    github:
      repository: cert-manager/cert-manager
      semver: 1.x
      assets: [cert-manager.yaml]
    interval: 30m
