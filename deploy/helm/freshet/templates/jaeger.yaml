{{- if include "freshet.hasJaeger" . }}
{{ include "freshet.deployment" (list . "jaeger" "Recreate") }}
      containers:
        - {{ include "freshet.container" (list . "jaeger" .Values.jaeger.image .Values.jaeger.resources) | indent 10 | trim }}
          args:
            - --set=extensions.jaeger_storage.backends.some_storage.memory.max_traces={{ int .Values.jaeger.maxTraces }}
          ports:
            - {name: grpc-otlp, containerPort: 4317}
            - {name: http-ui, containerPort: 16686}
          readinessProbe:
            tcpSocket: {port: grpc-otlp}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /, port: http-ui}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
{{ include "freshet.ports" (list . "jaeger" (dict "grpc-otlp" 4317 "http-ui" 16686)) }}
{{- end }}
