{{- /* The name, the kind, the events, the weight and the delete policy. */}}
{{- range list
  (list "account" "ServiceAccount" "pre-install,pre-upgrade,pre-delete" "-5" "hook-succeeded")
  (list "b-tie" "ConfigMap" "pre-install" "0" "")
  (list "a-tie" "Secret" "pre-install" "0" "hook-failed")
  (list "ten" "ConfigMap" "pre-upgrade" "10" "before-hook-creation")
  (list "migrate" "Job" "pre-install,pre-upgrade" "2" "")
  (list "announce" "Pod" "post-install,post-upgrade" "0" "before-hook-creation, hook-succeeded")
  (list "seed" "Job" "post-install,post-upgrade" "1" "hook-failed")
  (list "drain" "Job" "pre-delete" "1" "hook-succeeded")
  (list "farewell" "Pod" "post-delete" "0" "")
  (list "undo" "ConfigMap" "pre-rollback,post-rollback" "0" "")
  (list "check" "Pod" "test" "0" "")
}}
{{- $kind := index . 1 }}
---
apiVersion: {{ eq $kind "Job" | ternary "batch/v1" "v1" }}
kind: {{ $kind }}
metadata:
  name: {{ index . 0 }}
  labels: {revision: "{{ $.Release.Revision }}", upgrade: "{{ $.Release.IsUpgrade }}"}
  annotations:
    helm.sh/hook: {{ index . 2 | quote }}
    helm.sh/hook-weight: {{ index . 3 | quote }}
    {{- with index . 4 }}
    helm.sh/hook-delete-policy: {{ quote . }}
    {{- end }}
{{- if eq $kind "Job" }}
spec:
  ttlSecondsAfterFinished: 600
  template:
    spec: {restartPolicy: Never, containers: [{name: main, image: none}]}
{{- else if eq $kind "Pod" }}
spec: {restartPolicy: Never, containers: [{name: main, image: none}]}
{{- end }}
{{- end }}
