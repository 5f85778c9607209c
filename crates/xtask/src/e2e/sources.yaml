apiVersion: freshet.dev/v1alpha1
kind: Component
metadata: {name: kustomized, namespace: freshet-system}
spec:
  source:
    http: {url: ORIGIN/charts.tgz}
  path: kustomized
  targetNamespace: default
---
apiVersion: freshet.dev/v1alpha1
kind: Component
metadata: {name: chart, namespace: freshet-system}
spec:
  source:
    http: {url: ORIGIN/charts.tgz}
  path: chart
  helmRelease:
    values: {image: IMAGE}
  targetNamespace: default
---
# Nothing listens there, which only a git that runs can say.
apiVersion: freshet.dev/v1alpha1
kind: Component
metadata: {name: git, namespace: freshet-system}
spec:
  source:
    git: {url: "https://NODE:1/app.git"}
