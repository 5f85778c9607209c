{{- /* Each is made once: an upgrade takes what the cluster holds. */}}
{{- $wanted := list }}
{{- range $role, $existing := .Values.tokens.existingSecrets }}
{{- if not $existing }}{{ $wanted = append $wanted (list $role "token") }}{{ end }}
{{- end }}
{{- if not (or .Values.redis.external.url .Values.redis.existingSecret) }}
{{- $wanted = append $wanted (list "redis" "password") }}
{{- end }}

{{- range $wanted }}
{{- $part := first . }}{{ $key := last . }}{{ $end := join "-" . }}
{{- $live := lookup "v1" "Secret" $.Release.Namespace (printf "%s-%s" (include "freshet.name" $) $end) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "freshet.metadata" (list $ $part $end) | nindent 2 }}
data:
  {{ $key }}: {{ dig "data" $key (randAlphaNum 43 | b64enc) $live | quote }}
{{- end }}
