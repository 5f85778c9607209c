apiVersion: v1
kind: Secret
metadata:
  name: login
stringData:
  username: demo
  password: demo
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: PLURAL.demo.freshet.dev
spec:
  group: demo.freshet.dev
  scope: Cluster
  names: {kind: ClusterPlugin, plural: PLURAL}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            plugin: {type: string}
---
apiVersion: demo.freshet.dev/v1
kind: ClusterPlugin
metadata:
  name: metrics
plugin: prometheus
