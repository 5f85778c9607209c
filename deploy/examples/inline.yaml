# The smallest Component: it needs no origin. Try it with `freshet run -f`.
apiVersion: freshet.dev/v1alpha1
kind: Component
metadata:
  name: hello
  namespace: freshet-system
spec:
  source:
    inline: |
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: hello
      data:
        greeting: Hello, world
  targetNamespace: default
