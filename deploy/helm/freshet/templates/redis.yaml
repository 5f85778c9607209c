{{- if not .Values.redis.external.url }}
{{- $redis := .Values.redis }}{{ $tls := include "freshet.tlsSecret" (list . "redis") }}
{{- $password := "$(head -n 1 /etc/freshet/password | tr -d '\\r\\n')" }}
{{- $cli := printf "REDISCLI_AUTH=\"%s\" exec redis-cli -e --tls --insecure" $password }}
{{ include "freshet.deployment" (list . "redis" "Recreate") }}
      containers:
        - {{ include "freshet.container" (list . "redis" $redis.image $redis.resources) | indent 10 | trim }}
          {{- /* As a hash, the password needs no quoting, and shows in no list of processes. */}}
          command:
            - sh
            - -ec
            - |
              hash=$(printf %s "{{ $password }}" | sha256sum | cut -d ' ' -f 1)
              exec redis-server --dir /data --port 0 --tls-port 6379 --tls-auth-clients no \
                --tls-cert-file /etc/freshet/tls.crt --tls-key-file /etc/freshet/tls.key \
                --user default on "#$hash" '~*' '&*' +@all \
                --maxmemory {{ $redis.maxMemory }} --maxmemory-policy volatile-lru \
                --save '{{ if $redis.persistence.enabled }}60 1{{ end }}' --stop-writes-on-bgsave-error no
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec:
              command: [sh, -c, {{ print $cli " ping" | quote }}]
            periodSeconds: 3
            timeoutSeconds: 5
          {{- /* Setting this has Redis load a renewed certificate. A new password fails it, and the restart loads that. */}}
          livenessProbe:
            exec:
              command: [sh, -c, {{ print $cli " config set tls-cert-file /etc/freshet/tls.crt" | quote }}]
            timeoutSeconds: 5
          volumeMounts:
            - {name: credentials, mountPath: /etc/freshet, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        {{- $files := dict "password" (list (include "freshet.redisSecret" .) "password") "tls.crt" (list $tls "tls.crt") "tls.key" (list $tls "tls.key") }}
        - {{ include "freshet.credentials" $files | indent 10 | trim }}
        - name: data
          {{- if $redis.persistence.enabled }}
          persistentVolumeClaim:
            claimName: {{ $redis.persistence.existingClaim | default (print (include "freshet.name" .) "-redis") | quote }}
          {{- else }}
          emptyDir: {}
          {{- end }}
---
{{ include "freshet.ports" (list . "redis" (dict "tls-redis" 6379)) }}
{{- if and $redis.persistence.enabled (not $redis.persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "freshet.metadata" (list . "redis") | nindent 2 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $redis.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote $redis.persistence.size }}}
{{- end }}
{{- end }}
