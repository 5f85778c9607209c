{{- if .Values.ci.role }}
{{- $name := include "freshet.name" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "freshet.metadata" (list . "ci") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "freshet.tokenSecret" (list . "ci") | quote }}]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}-ca]
    verbs: [get]
  {{- /* For freshet invalidate --wait. */}}
  - apiGroups: [freshet.dev]
    resources: [components, componentsets]
    verbs: [get, list, watch]
  {{- /* What kubectl port-forward takes. A pod's name is not known beforehand. */}}
  - apiGroups: [""]
    resources: [services]
    resourceNames: [{{ $name }}-cache]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
{{- with .Values.ci.subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "freshet.metadata" (list $ "ci") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-ci}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
