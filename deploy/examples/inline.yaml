# The smallest Component: the manifest is in the Component itself, so nothing is downloaded. Try it
# with `freshet run -f deploy/examples/inline.yaml`.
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
