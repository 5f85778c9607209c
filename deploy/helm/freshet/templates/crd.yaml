{{- if .Values.crd.install }}
{{- /* A template, since Helm never upgrades what is in crds/. Deleting it would delete every Component. */}}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- $_ := set $crd.metadata "labels" (include "freshet.labels" (list . "crd") | fromYaml) }}
{{ toYaml $crd }}
{{- end }}
