# Delivers a file from a URL that needs a token. Replace the URL and the token with your own.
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
