{{- if .Values.podDisruptionBudget.enabled }}
{{- range $part := without (include "freshet.parts" . | splitList " ") "jaeger" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "freshet.metadata" (list $ $part) | nindent 2 }}
spec:
  maxUnavailable: {{ toJson $.Values.podDisruptionBudget.maxUnavailable }}
  {{- /* Each is unready while the one behind it is away, and must not block a drain then. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "freshet.selector" (list $ $part) | nindent 6 }}
{{- end }}
{{- end }}
