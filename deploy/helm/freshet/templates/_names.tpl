{{/* A template with several arguments takes a list, which begins with the root context. */}}

{{- define "freshet.name" -}}
{{- $own := ternary .Release.Name (print .Release.Name "-freshet") (contains "freshet" .Release.Name) -}}
{{- $name := .Values.fullnameOverride | default $own | trunc 40 | trimSuffix "-" -}}
{{- if not (regexMatch "^[a-z][-a-z0-9]*$" $name) }}{{ fail (printf "%s is not a valid name for a Service: set fullnameOverride to a name that starts with a letter and has only lower-case letters, digits and dashes" $name) }}{{ end -}}
{{- $name -}}
{{- end }}

{{/* root, part */}}
{{- define "freshet.selector" -}}
app.kubernetes.io/name: freshet
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* root, part */}}
{{- define "freshet.labels" -}}
{{- $ := first . -}}
{{ include "freshet.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{/* root, part, and the end of the name if that is not the part */}}
{{- define "freshet.metadata" -}}
{{- $ := first . -}}
name: {{ include "freshet.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "freshet.labels" (list $ (index . 1)) | nindent 2 }}
{{- end }}

{{/* root, part */}}
{{- define "freshet.host" -}}
{{ include "freshet.name" (first .) }}-{{ last . }}.{{ (first .).Release.Namespace }}.svc
{{- end }}

{{/* root, part. The name by which the other services reach every pod of it. */}}
{{- define "freshet.peers" -}}
{{- $isOne := eq (int (get (first .).Values (last .)).replicas) 1 -}}
{{ include "freshet.host" (list (first .) (ternary (last .) (print (last .) "-peers") $isOne)) }}
{{- end }}

{{/* root, image */}}
{{- define "freshet.image" -}}
{{- $ := first . }}{{ $image := last . -}}
{{- with $.Values.imageRegistry | default $image.registry }}{{ trimSuffix "/" . }}/{{ end -}}
{{ $image.repository }}{{ if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}

{{/* The parts that have pods, with spaces between them. */}}
{{- define "freshet.parts" -}}
cache fetcher reconciler
{{- if not .Values.redis.external.url }} redis{{ end }}
{{- if include "freshet.hasJaeger" . }} jaeger{{ end }}
{{- end }}

{{- define "freshet.hasJaeger" -}}
{{ if and .Values.jaeger.enabled (not .Values.tracing.endpoint) }}yes{{ end }}
{{- end }}

{{/* root, role */}}
{{- define "freshet.tokenSecret" -}}
{{- $ := first . -}}
{{ get $.Values.tokens.existingSecrets (last .) | default (printf "%s-%s-token" (include "freshet.name" $) (last .)) }}
{{- end }}

{{/* root, part. cert-manager's have names of their own, so that it and Helm never write one Secret. */}}
{{- define "freshet.tlsSecret" -}}
{{- $ := first . }}{{ $end := ternary "certificate" "tls" $.Values.tls.certManager.enabled -}}
{{ get $.Values.tls.existingSecrets (last .) | default (printf "%s-%s-%s" (include "freshet.name" $) (last .) $end) }}
{{- end }}

{{/* Empty for an external Redis that has no password. */}}
{{- define "freshet.redisSecret" -}}
{{ .Values.redis.existingSecret | default (ternary (print (include "freshet.name" .) "-redis-password") "" (empty .Values.redis.external.url)) }}
{{- end }}

{{/* Whether the authority of the cache's certificate is in a ConfigMap. */}}
{{- define "freshet.publishesAuthority" -}}
{{ if not (or .Values.tls.certManager.enabled .Values.tls.existingSecrets.cache) }}yes{{ end }}
{{- end }}

{{/*
A credential is a hook, which is rendered only while the cluster lacks it. As a part of the release,
a rollback would bring back one that was withdrawn, and an upgrade could delete one that is in use.
*/}}
{{- define "freshet.madeOnce" -}}
helm.sh/hook: pre-install,pre-upgrade
helm.sh/hook-delete-policy: before-hook-creation
{{- end }}
