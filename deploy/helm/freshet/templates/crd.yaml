{{- if .Values.crd.install }}
{{- /* A template, since Helm never upgrades what is in crds/. Deleting it would delete every Component. */}}
{{- range $text := .Files.Get "files/crd.yaml" | splitList "\n---\n" }}
{{- $crd := fromYaml $text }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- $_ := set $crd.metadata "labels" (include "freshet.labels" (list $ "crd") | fromYaml) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
