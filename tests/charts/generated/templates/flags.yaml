apiVersion: v1
kind: ConfigMap
metadata:
  name: flags
data:
  flags: "{{ range keys .Values.flags }}--{{ . }}={{ get $.Values.flags . }} {{ end }}"
