{{- $name := include "freshet.name" . }}{{ $certManager := .Values.tls.certManager }}
{{- range $part := list "cache" "fetcher" "redis" }}
{{- if and (has $part (include "freshet.parts" $ | splitList " ")) (not (get $.Values.tls.existingSecrets $part)) }}
{{- $secret := include "freshet.tlsSecret" (list $ $part) }}
{{- $names := list (include "freshet.host" (list $ $part)) (printf "%s-%s.%s" $name $part $.Release.Namespace) (printf "%s-%s" $name $part) }}
{{- if ne $part "redis" }}{{ $names = append $names (include "freshet.host" (list $ (print $part "-peers"))) }}{{ end }}
{{- $addresses := list }}
{{- if eq $part "cache" }}
{{- /* These two are for kubectl port-forward. */}}
{{- $names = append $names "localhost" }}{{ $addresses = list "127.0.0.1" }}
{{- range $.Values.tls.extraNames }}
{{- if regexMatch "^[0-9.]+$|:" . }}{{ $addresses = append $addresses . }}{{ else }}{{ $names = append $names . }}{{ end }}
{{- end }}
{{- end }}
{{- if $certManager.enabled }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "freshet.metadata" (list $ $part) | nindent 2 }}
spec:
  secretName: {{ $secret }}
  dnsNames: {{ toJson $names }}
  {{- with $addresses }}
  ipAddresses: {{ toJson . }}
  {{- end }}
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ $certManager.issuerRef | default (dict "name" (print $name "-authority")) | toJson }}
{{- else }}
{{- $live := lookup "v1" "Secret" $.Release.Namespace $secret }}
{{- $data := $live.data }}{{ $covered := concat $names $addresses | join "," }}
{{- $isNew := ne (dig "metadata" "annotations" "freshet.dev/names" "" $live) $covered }}
{{- if $isNew }}
{{- /* An authority for each, whose key is thrown away, so that no service can pass for another. */}}
{{- $authority := genCAWithKey (printf "%s-%s authority" $name $part) 3650 (genPrivateKey "ecdsa") }}
{{- $own := genSignedCertWithKey (printf "%s-%s" $name $part) $addresses $names 3650 $authority (genPrivateKey "ecdsa") }}
{{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $own.Cert) "tls.key" (b64enc $own.Key) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "freshet.metadata" (list $ $part (print $part "-tls")) | nindent 2 }}
  annotations:
    {{- include "freshet.madeOnce" $ | nindent 4 }}
    freshet.dev/names: {{ quote $covered }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
{{- if and (eq $part "cache") (or $isNew (not (lookup "v1" "ConfigMap" $.Release.Namespace (print $name "-ca")))) }}
---
{{- /* For callers, who must not read the Secret: it has the key. */}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "freshet.metadata" (list $ "cache" "ca") | nindent 2 }}
  annotations:
    {{- include "freshet.madeOnce" $ | nindent 4 }}
data:
  ca.crt: {{ get $data "ca.crt" | b64dec | quote }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- if and $certManager.enabled (not $certManager.issuerRef) }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "freshet.metadata" (list . "authority" "self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "freshet.metadata" (list . "authority") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }} authority
  secretName: {{ $name }}-authority
  duration: 87600h
  {{- /* With the same key, what it signed before a renewal stays valid after it. */}}
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "freshet.metadata" (list . "authority") | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-authority}
{{- end }}
