apiVersion: v1
kind: ConfigMap
metadata:
  name: app
data:
  version: {{ .Chart.Version }}
  values: {{ toJson .Values | quote }}
