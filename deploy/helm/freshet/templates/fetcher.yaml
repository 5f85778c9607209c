{{- $variables := dict
  "FRESHET_CACHE_URL" (printf "https://%s:7420" (include "freshet.peers" (list . "cache")))
  "FRESHET_CA_FILE" "/etc/freshet/cache-ca.crt"
  "FRESHET_TOKEN_FILE" "/etc/freshet/fetcher.token"
  "FRESHET_ACCEPT_TOKEN" "reconciler=/etc/freshet/reconciler.token"
  "FRESHET_CLONE_DIR" "/var/cache/freshet"
  "FRESHET_MAX_CLONE_DISK" .Values.fetcher.maxCloneDisk
  "FRESHET_ALLOW_CIDR" (join "," .Values.fetcher.allowCidrs) }}
{{- $files := dict
  "cache-ca.crt" (list (include "freshet.tlsSecret" (list . "cache")) "ca.crt")
  "fetcher.token" (list (include "freshet.tokenSecret" (list . "fetcher")) "token")
  "reconciler.token" (list (include "freshet.tokenSecret" (list . "reconciler")) "token") }}
{{ include "freshet.service" (list . "fetcher" "RollingUpdate" $variables $files) }}
---
{{ include "freshet.ports" (list . "fetcher" (dict "tls-grpc" 7421)) }}
{{ include "freshet.peerService" (list . "fetcher" 7421) }}
