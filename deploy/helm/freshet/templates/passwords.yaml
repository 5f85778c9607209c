{{- $wanted := list }}
{{- range $role := list "ci" "fetcher" "reconciler" }}
{{- if not (get $.Values.tokens.existingSecrets $role) }}{{ $wanted = append $wanted (list $role "token") }}{{ end }}
{{- end }}
{{- if not (or .Values.redis.external.url .Values.redis.existingSecret) }}
{{- $wanted = append $wanted (list "redis" "password") }}
{{- end }}

{{- range $wanted }}
{{- $part := first . }}{{ $key := last . }}{{ $end := join "-" . }}
{{- if not (lookup "v1" "Secret" $.Release.Namespace (printf "%s-%s" (include "freshet.name" $) $end)) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "freshet.metadata" (list $ $part $end) | nindent 2 }}
  annotations:
    {{- include "freshet.madeOnce" $ | nindent 4 }}
data:
  {{ $key }}: {{ randAlphaNum 43 | b64enc | quote }}
{{- end }}
{{- end }}
