apiVersion: v1
kind: Namespace
metadata:
  name: greeter
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeting
data:
  greeting: GREETING
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: greeter
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: greeter
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
