
---
apiVersion: kubernetes.crossplane.io/v1alpha2
kind: Object
metadata:
  finalizers:
  - finalizer.managedresource.crossplane.io
  labels:
    world: world-3
  name: web
spec:
  deletionPolicy: Delete
  forProvider:
    manifest:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: web
        namespace: world-3
      spec:
        selector:
          matchLabels:
            app: web
        template:
          metadata:
            labels:
              app: web
          spec:
            containers:
            - image: none
              name: web
  managementPolicies:
  - Observe
  - Create
  - Update
  - Delete

---
apiVersion: kubernetes.crossplane.io/v1alpha2
kind: Object
metadata:
  finalizers:
  - finalizer.managedresource.crossplane.io
  labels:
    world: world-3
  name: composed
spec:
  deletionPolicy: Delete
  forProvider:
    manifest:
      apiVersion: v1
      data:
        value: x
      kind: ConfigMap
      metadata:
        name: app
        namespace: world-3
  managementPolicies:
  - Observe
  - Create
  - Update
  - Delete
