apiVersion: batch/v1
kind: Job
metadata:
  generateName: migrate-
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    # Helm cannot delete a hook without a name, so this is the only policy that it completes.
    helm.sh/hook-delete-policy: hook-failed
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: main, image: none}]}
