{{- $ca := "" }}
{{- with lookup "v1" "Secret" .Release.Namespace "ca" }}
{{- $ca = buildCustomCert (index .data "ca.crt") (index .data "ca.key") }}
{{- else }}
{{- $ca = genCAWithKey "ca" 365 (genPrivateKey "ecdsa") }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: ca
data:
  ca.crt: {{ b64enc $ca.Cert }}
  ca.key: {{ b64enc $ca.Key }}
{{- range .Values.relay | ternary (list "server" "relay") (list "server") }}
{{- $leaf := genSignedCertWithKey . nil (list .) 365 $ca (genPrivateKey "ecdsa") }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ . }}
data:
  ca.crt: {{ b64enc $ca.Cert }}
  tls.crt: {{ b64enc $leaf.Cert }}
  tls.key: {{ b64enc $leaf.Key }}
{{- end }}
