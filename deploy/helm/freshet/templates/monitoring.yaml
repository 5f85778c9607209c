apiVersion: v1
kind: Service
metadata:
  {{- include "freshet.metadata" (list . "metrics") | nindent 2 }}
spec:
  clusterIP: None
  {{- /* A service that is not ready has the most to tell. */}}
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
    freshet.dev/metrics: "true"
  ports:
    - {name: http-admin, port: 9090}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- $metadata := include "freshet.metadata" (list . "metrics") | fromYaml }}
  {{- merge $metadata (dict "labels" .Values.serviceMonitor.labels) | toYaml | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "freshet.selector" (list . "metrics") | nindent 6 }}
  endpoints:
    - {port: http-admin, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- $metadata := include "freshet.metadata" (list . "alerts") | fromYaml }}
  {{- merge $metadata (dict "labels" .Values.prometheusRule.labels) | toYaml | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
