{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}{{ $pods := dict }}
{{- range list "cache" "fetcher" "reconciler" "test" }}
{{- $_ := set $pods . (dict "podSelector" (dict "matchLabels" (include "freshet.selector" (list $ .) | fromYaml))) }}
{{- end }}
{{- $clients := dict
  "cache" (dict "7420" (concat (list $pods.fetcher $pods.reconciler $pods.test) $policy.cacheClients) "7422" (and .Values.webhook.existingSecret $policy.webhookClients) "9090" $policy.metricsClients)
  "fetcher" (dict "7421" (list $pods.reconciler) "9090" $policy.metricsClients)
  "reconciler" (dict "9090" $policy.metricsClients)
  "redis" (dict "6379" (list $pods.cache))
  "jaeger" (dict "4317" (list $pods.cache $pods.fetcher $pods.reconciler) "16686" $policy.jaegerClients) }}

{{- range $part := include "freshet.parts" . | splitList " " }}
{{- $ingress := list }}
{{- range $port, $from := get $clients $part }}
{{- /* A rule with nobody in it would admit everybody. */}}
{{- with $from }}{{ $ingress = append $ingress (dict "from" . "ports" (list (dict "port" (atoi $port)))) }}{{ end }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "freshet.metadata" (list $ $part) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "freshet.selector" (list $ $part) | nindent 6 }}
  {{- /* These two call nobody. The others call what only the site knows: origins, the API server, DNS. */}}
  policyTypes: [Ingress{{ if has $part (list "redis" "jaeger") }}, Egress{{ end }}]
  {{- with $ingress }}
  ingress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
