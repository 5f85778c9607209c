{{/* root, part, values of the part. A pod template, up to its containers. */}}
{{- define "freshet.pod" -}}
{{- $ := first . }}{{ $part := index . 1 -}}
{{- $pod := mergeOverwrite (deepCopy $.Values.pod) (deepCopy ((last .).pod | default dict)) -}}
{{- $labels := include "freshet.labels" (list $ $part) | fromYaml -}}
{{- if has $part (list "cache" "fetcher" "reconciler") }}{{ $_ := set $labels "freshet.dev/metrics" "true" }}{{ end -}}
{{- if eq $part "reconciler" }}{{ $_ := set $labels "freshet.dev/shard" ($.Shard | default "") }}{{ end -}}
metadata:
  {{- /* Without the chart's versions, so that a pod restarts only when something in it changes. */}}
  labels:
    {{- merge (omit $labels "helm.sh/chart" "app.kubernetes.io/version") ($pod.labels | default dict) | toYaml | nindent 4 }}
  {{- $annotations := deepCopy ($pod.annotations | default dict) }}
  {{- if eq $part "cache" }}
  {{- /* How the command line calls it. */}}
  {{- $authority := ternary (printf "secret/%s" (include "freshet.tlsSecret" (list $ $part))) (printf "configmap/%s-ca" (include "freshet.name" $)) (empty (include "freshet.publishesAuthority" $)) }}
  {{- $_ := merge $annotations (dict "freshet.dev/authority" $authority "freshet.dev/server-name" (include "freshet.host" (list $ $part)) "freshet.dev/token-secret" (include "freshet.tokenSecret" (list $ "ci"))) }}
  {{- end }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- if eq $part "reconciler" }}
  serviceAccountName: {{ include "freshet.name" $ }}-reconciler
  {{- end }}
  automountServiceAccountToken: {{ eq $part "reconciler" }}
  {{- /* Their variables would begin with FRESHET_, as the flags' do. */}}
  enableServiceLinks: false
  {{- with $.Values.imagePullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- if gt (int (last .).replicas) 1 }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "freshet.replicaSelector" (list $ $part) | nindent 10 }}
  {{- end }}
  {{- range $field := list "securityContext" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with get $pod $field }}
  {{- dict $field . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
{{- end }}

{{/* root, part, image, resources. What every container has. */}}
{{- define "freshet.container" -}}
name: {{ index . 1 }}
image: {{ include "freshet.image" (list (first .) (index . 2)) | quote }}
imagePullPolicy: {{ (index . 2).pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources:
  {{- last . | default dict | toYaml | nindent 2 }}
{{- end }}

{{/* root, part. The pods of one Deployment. The root of a shard has its name, as Shard. */}}
{{- define "freshet.replicaSelector" -}}
{{ include "freshet.selector" . }}
{{- if eq (last .) "reconciler" }}
freshet.dev/shard: {{ (first .).Shard | default "" | quote }}
{{- end }}
{{- end }}

{{/* root, part, strategy. A Deployment, up to its containers. */}}
{{- define "freshet.deployment" -}}
{{- $ := first . }}{{ $part := index . 1 -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "freshet.metadata" (list $ $part (list $part $.Shard | compact | join "-")) | nindent 2 }}
spec:
  replicas: {{ (get $.Values $part).replicas | default 1 }}
  strategy:
    type: {{ last . }}
    {{- if eq (last .) "RollingUpdate" }}
    {{- /* Named, so that Helm owns them, and removes them when the type changes. */}}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "freshet.replicaSelector" (list $ $part) | nindent 6 }}
  template:
    {{- include "freshet.pod" (list $ $part (get $.Values $part)) | nindent 4 }}
{{- end }}

{{/*
A dict from file names to [Secret, key]. One volume, so that a pod holds only the keys that it
needs, and with no subPath, so that the kubelet replaces them when they rotate.
*/}}
{{- define "freshet.credentials" -}}
name: credentials
projected:
  defaultMode: 288 # 0440
  sources:
    {{- range $file, $source := . }}
    - secret:
        name: {{ first $source | quote }}
        items: [{key: {{ last $source }}, path: {{ $file }}}]
    {{- end }}
{{- end }}

{{/* root, part, strategy, variables, credentials. The Deployment of one of the three services. */}}
{{- define "freshet.service" -}}
{{- $ := first . }}{{ $part := index . 1 }}{{ $own := get $.Values $part -}}
{{- $port := get (dict "cache" 7420 "fetcher" 7421) $part -}}
{{- $variables := index . 3 }}{{ $files := last . -}}
{{- $_ := merge $variables (dict "FRESHET_ADMIN_LISTEN" "[::]:9090" "FRESHET_LOG_LEVEL" $.Values.logs.level "FRESHET_LOG_FORMAT" $.Values.logs.format) -}}
{{- if $port }}
{{- $secret := include "freshet.tlsSecret" (list $ $part) }}
{{- $_ := merge $variables (dict "FRESHET_LISTEN" (printf "[::]:%d" $port) "FRESHET_TLS_CERT" "/etc/freshet/tls.crt" "FRESHET_TLS_KEY" "/etc/freshet/tls.key") }}
{{- $_ := merge $files (dict "tls.crt" (list $secret "tls.crt") "tls.key" (list $secret "tls.key")) }}
{{- end }}
{{- $env := list }}
{{- range $name, $field := dict "POD_NAME" "metadata.name" "NODE_NAME" "spec.nodeName" }}
{{- $env = append $env (dict "name" $name "valueFrom" (dict "fieldRef" (dict "fieldPath" $field))) }}
{{- end }}
{{- $jaeger := ternary (printf "http://%s:4317" (include "freshet.host" (list $ "jaeger"))) "" (eq (include "freshet.hasJaeger" $) "yes") }}
{{- with $.Values.tracing.endpoint | default $jaeger }}
{{- $_ := set $variables "OTEL_EXPORTER_OTLP_ENDPOINT" . }}
{{- $_ := set $variables "OTEL_RESOURCE_ATTRIBUTES" (printf "k8s.namespace.name=%s,k8s.pod.name=$(POD_NAME),k8s.node.name=$(NODE_NAME)" $.Release.Namespace) }}
{{- end }}
{{- if $.Values.tracing.endpoint }}
{{- $_ := set $variables "OTEL_EXPORTER_OTLP_PROTOCOL" $.Values.tracing.protocol }}
{{- with $.Values.tracing.headersSecret }}
{{- $env = append $env (dict "name" "OTEL_EXPORTER_OTLP_HEADERS" "valueFrom" (dict "secretKeyRef" (dict "name" . "key" "headers"))) }}
{{- end }}
{{- end }}
{{- range $own.extraEnv }}{{ $_ := unset $variables .name }}{{ end }}
{{- range $name, $value := $variables }}{{ if $value }}{{ $env = append $env (dict "name" $name "value" $value) }}{{ end }}{{ end -}}
{{ include "freshet.deployment" (list $ $part (index . 2)) }}
      containers:
        - {{ include "freshet.container" (list $ $part $.Values.image $own.resources) | indent 10 | trim }}
          args: {{ concat (list $part) $own.extraArgs | toJson }}
          env:
            {{- concat $env $own.extraEnv | toYaml | nindent 12 }}
          ports:
            {{- with $port }}
            - {name: grpc, containerPort: {{ . }}}
            {{- end }}
            {{- if $variables.FRESHET_WEBHOOK_LISTEN }}
            - {name: webhook, containerPort: 7422}
            {{- end }}
            - {name: admin, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: credentials, mountPath: /etc/freshet, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- with $variables.FRESHET_CLONE_DIR }}
            - {name: git-clones, mountPath: {{ . }}}
            {{- end }}
            {{- with $own.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {{ include "freshet.credentials" $files | indent 10 | trim }}
        {{- /* For Git, Helm, kustomize and sops. In memory, so that no key reaches a disk. */}}
        - {name: tmp, emptyDir: {medium: Memory}}
        {{- if $variables.FRESHET_CLONE_DIR }}
        {{- /* On the node's disk. The fetcher bounds the size, and writes no credential there. */}}
        - {name: git-clones, emptyDir: {}}
        {{- end }}
        {{- with $own.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}

{{/* root, part, a dict from names to ports */}}
{{- define "freshet.ports" -}}
{{- $ := first . }}{{ $part := index . 1 }}{{ $own := (get $.Values $part).service | default dict -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "freshet.metadata" (list $ $part) | nindent 2 }}
  {{- with $own.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $own.type | default "ClusterIP" }}
  selector:
    {{- include "freshet.selector" (list $ $part) | nindent 4 }}
  ports:
    {{- range $name, $port := last . }}
    - {name: {{ $name }}, port: {{ $port }}}
    {{- end }}
{{- end }}

{{/* root, part, port. An address for each pod, ready or not: readiness needs the others to reach it. */}}
{{- define "freshet.peerService" -}}
{{- $ := first . }}{{ $part := index . 1 -}}
{{- if gt (int (get $.Values $part).replicas) 1 -}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "freshet.metadata" (list $ $part (print $part "-peers")) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "freshet.selector" (list $ $part) | nindent 4 }}
  ports:
    - {name: tls-grpc, port: {{ last . }}}
{{- end }}
{{- end }}
