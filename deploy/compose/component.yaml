apiVersion: v1
kind: Namespace
metadata:
  name: freshet-system
---
apiVersion: freshet.dev/v1alpha1
kind: Component
metadata:
  name: example
  namespace: freshet-system
spec:
  source:
    http: {url: "http://origin:8080/example.yaml"}
    interval: 10s
  targetNamespace: default
