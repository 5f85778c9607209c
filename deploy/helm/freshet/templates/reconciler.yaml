{{- $elects := gt (int .Values.reconciler.replicas) 1 }}
{{- range $shard := prepend .Values.reconciler.shards "" }}
{{- $variables := dict
  "FRESHET_CACHE_URL" (printf "https://%s:7420" (include "freshet.peers" (list $ "cache")))
  "FRESHET_FETCHER_URL" (printf "https://%s:7421" (include "freshet.peers" (list $ "fetcher")))
  "FRESHET_CA_FILE" "/etc/freshet/cache-ca.crt,/etc/freshet/fetcher-ca.crt"
  "FRESHET_TOKEN_FILE" "/etc/freshet/reconciler.token"
  "FRESHET_NAMESPACE" $.Release.Namespace
  "FRESHET_TRUSTED_NAMESPACES" (join "," $.Values.reconciler.trustedNamespaces)
  "FRESHET_ALLOW_CIDR" (join "," $.Values.reconciler.allowCidrs)
  "FRESHET_LEADER_ELECT" (ternary "true" "" $elects)
  "FRESHET_SHARD" $shard }}
{{- range $name, $value := $.Values.reconciler.budgets }}
{{- /* Helm reads a number as a float, and would print a million as 1e+06. */}}
{{- $text := ternary $value (toString (int64 $value)) (kindIs "string" $value) }}
{{- $_ := set $variables (printf "FRESHET_BUDGET_%s" (snakecase $name | upper)) $text }}
{{- end }}
{{- $files := dict
  "cache-ca.crt" (list (include "freshet.tlsSecret" (list $ "cache")) "ca.crt")
  "fetcher-ca.crt" (list (include "freshet.tlsSecret" (list $ "fetcher")) "ca.crt")
  "reconciler.token" (list (include "freshet.tokenSecret" (list $ "reconciler")) "token") }}
{{- $root := dict "Values" $.Values "Release" $.Release "Chart" $.Chart "Shard" $shard }}
{{- /* Two at once would both write, unless the old pods elect too. */}}
{{- $live := lookup "apps/v1" "Deployment" $.Release.Namespace (list (include "freshet.name" $) "reconciler" $shard | compact | join "-") }}
{{- $overlaps := and $elects (or (empty $live) (contains "FRESHET_LEADER_ELECT" (toJson $live.spec))) }}
{{ include "freshet.service" (list $root "reconciler" (ternary "RollingUpdate" "Recreate" $overlaps) $variables $files) }}
---
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "freshet.metadata" (list . "reconciler") | nindent 2 }}
  {{- with .Values.reconciler.serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- with .Values.rbac.clusterRole }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- /* A binding's role cannot change, so another role is another binding. */}}
  name: {{ printf "%s:%s:%s" $.Release.Namespace (include "freshet.name" $) . | quote }}
  labels:
    {{- include "freshet.labels" (list $ "reconciler") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote . }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "freshet.name" $ }}-reconciler
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
