apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: pre-install}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: migrate, image: {{ quote .Values.image }}, command: ["true"]}
---
apiVersion: v1
kind: Secret
metadata: {name: drawn}
stringData: {password: {{ randAlphaNum 20 | quote }}}
