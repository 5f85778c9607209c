{{- $external := .Values.redis.external }}
{{- if and $external.url (not (regexMatch "^rediss?(\\+sentinel|\\+cluster)?://([^:@/]+@)?[^@]+$" $external.url)) }}
{{- fail "redis.external.url must have the form rediss://[USER@]HOST[:PORT][/DB], or begin with redis://, rediss+sentinel:// or rediss+cluster://. The URL must not contain a password: put the password in a Secret, and set redis.existingSecret" }}
{{- end }}
{{- if and $external.caSecret (not (hasPrefix "rediss" $external.url)) }}
{{- fail "redis.external.caSecret is set, so redis.external.url must use TLS: begin the URL with rediss://" }}
{{- end }}
{{- if and $external.url (not $external.insecure) (not (and (hasPrefix "rediss" $external.url) .Values.redis.existingSecret)) }}
{{- fail "an external Redis needs TLS and a password, because anyone who can write to Redis controls the cluster: use a rediss:// URL and set redis.existingSecret. To accept the risk, set redis.external.insecure to true" }}
{{- end }}

{{- $files := dict }}{{ $accepted := list }}
{{- range $role := list "ci" "fetcher" "reconciler" }}
{{- $_ := set $files (print $role ".token") (list (include "freshet.tokenSecret" (list $ $role)) "token") }}
{{- $accepted = append $accepted (printf "%s=/etc/freshet/%s.token" $role $role) }}
{{- end }}
{{- $url := $external.url | default (printf "rediss://%s:6379" (include "freshet.host" (list . "redis"))) }}
{{- $variables := dict "FRESHET_ACCEPT_TOKEN" (join "," $accepted) "FRESHET_REDIS_URL" $url }}
{{- with include "freshet.redisSecret" . }}
{{- $_ := set $files "redis.password" (list . "password") }}
{{- $_ := set $variables "FRESHET_REDIS_PASSWORD_FILE" "/etc/freshet/redis.password" }}
{{- end }}
{{- with ternary (include "freshet.tlsSecret" (list . "redis")) $external.caSecret (empty $external.url) }}
{{- $_ := set $files "redis-ca.crt" (list . "ca.crt") }}
{{- $_ := set $variables "FRESHET_REDIS_CA_FILE" "/etc/freshet/redis-ca.crt" }}
{{- end }}
{{- with $external.sentinelSecret }}
{{- $_ := set $files "sentinel.password" (list . "password") }}
{{- $_ := set $variables "FRESHET_REDIS_SENTINEL_PASSWORD_FILE" "/etc/freshet/sentinel.password" }}
{{- end }}
{{- if gt (int .Values.cache.replicas) 1 }}{{ $_ := set $variables "FRESHET_AWAIT_FETCHER" "true" }}{{ end }}
{{- $ports := dict "tls-grpc" 7420 }}
{{- with .Values.webhook.existingSecret }}
{{- $_ := set $files "webhook.secret" (list . "token") }}
{{- $_ := merge $variables (dict "FRESHET_WEBHOOK_LISTEN" "[::]:7422" "FRESHET_WEBHOOK_SECRET_FILE" "/etc/freshet/webhook.secret") }}
{{- $_ := set $ports "https-webhook" 7422 }}
{{- end }}
{{ include "freshet.service" (list . "cache" "RollingUpdate" $variables $files) }}
---
{{ include "freshet.ports" (list . "cache" $ports) }}
{{ include "freshet.peerService" (list . "cache" 7420) }}
