{{- $live := lookup "v1" "ConfigMap" .Release.Namespace "claimed" }}
{{- if or (not $live) (eq .Release.Name (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live)) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: claimed
{{- end }}
