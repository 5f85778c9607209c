apiVersion: batch/v1
kind: Job
metadata:
  name: migrate-{{ .Release.Revision }}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: "app:{{ .Chart.Version }}"}
---
apiVersion: example.com/v1
kind: Widget
metadata:
  name: widget
size: {{ .Release.IsInstall | ternary "small" "large" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kept
  annotations: {helm.sh/resource-policy: keep}
