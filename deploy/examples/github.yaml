# Delivers the newest 1.x release of cert-manager. The interval is long because GitHub allows only
# 60 requests an hour without a token.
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
