# A file at a URL, behind a token. Put in your own URL and token.
apiVersion: v1
kind: Secret
metadata:
  name: app-credentials
  namespace: freshet-system
stringData:
  token: replace-me
---
apiVersion: freshet.dev/v1alpha1
kind: Component
metadata:
  name: app
  namespace: freshet-system
spec:
  source:
    http:
      url: https://example.com/releases/v1.0.0/install.yaml
    secretRef:
      name: app-credentials
    interval: 1m
  targetNamespace: default
