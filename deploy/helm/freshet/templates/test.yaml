{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $pod := include "freshet.pod" (list . "test" (dict "pod" (dict "annotations" $hook))) | fromYaml }}
{{- $files := dict "ca.crt" (list (include "freshet.tlsSecret" (list . "cache")) "ca.crt") "token" (list (include "freshet.tokenSecret" (list . "ci")) "token") }}
apiVersion: v1
kind: Pod
metadata:
  {{- merge (include "freshet.metadata" (list . "test") | fromYaml) $pod.metadata | toYaml | nindent 2 }}
spec:
  {{- toYaml $pod.spec | nindent 2 }}
  restartPolicy: Never
  containers:
    - {{ include "freshet.container" (list . "test" .Values.image .Values.cache.resources) | indent 6 | trim }}
      args:
        - ready
        - --wait=1m
        - --cache-url=https://{{ include "freshet.host" (list . "cache") }}:7420
        - --ca-file=/etc/freshet/ca.crt
        - --token-file=/etc/freshet/token
      volumeMounts:
        - {name: credentials, mountPath: /etc/freshet, readOnly: true}
  volumes:
    - {{ include "freshet.credentials" $files | indent 6 | trim }}
