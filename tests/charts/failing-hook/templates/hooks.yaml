apiVersion: v1
kind: ConfigMap
metadata:
  name: before
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: hook-succeeded
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: hook-failed
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: none, command: ["{{ ne .Chart.Version "1.0.0" }}"]}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: after
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-weight: "1"
