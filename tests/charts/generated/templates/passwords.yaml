{{- $password := randAlphaNum 16 }}
{{- $own := lookup "v1" "Secret" .Release.Namespace "passwords" }}
apiVersion: v1
kind: Secret
metadata:
  name: passwords
data:
  password: {{ b64enc $password }}
  url: {{ printf "postgres://app:%s@%s/app" $password .Values.host | b64enc }}
  reused: {{ dig "data" "reused" (randAlphaNum 16 | b64enc) $own }}
  token: {{ lookup "v1" "Secret" .Release.Namespace "existing" | dig "data" "token" "bm9uZQ==" }}
