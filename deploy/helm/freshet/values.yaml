# The first part of every name. By default the release's, with "-freshet" if it lacks that word.
fullnameOverride: ""

# Replaces the registry of every image, for an air-gapped site: mirror.example.com/prefix
imageRegistry: ""
# Names of Secrets.
imagePullSecrets: []

image:
  registry: ""
  repository: freshet
  # By default the chart's appVersion.
  tag: ""
  # sha256:…, in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent

crd:
  # It is upgraded with the chart, and stays after an uninstall.
  install: true

rbac:
  # The reconciler's rights. It must be able to write whatever a trusted Component holds, to watch
  # every such kind, to impersonate ServiceAccounts, and to use Leases. Empty makes no binding.
  clusterRole: cluster-admin

ci:
  # A Role that can read the CI token and forward to the ports of the namespace's pods.
  role: true
  # Who gets it, as the subjects of a RoleBinding.
  subjects: []

logs:
  level: info
  # json or text
  format: json

# For every pod. Each part below has a `pod` of its own, which is merged over this one.
pod:
  labels: {}
  annotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  # Set the three ids to null where the cluster assigns them, as OpenShift does.
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}

cache:
  # values-ha.yaml has two of each.
  replicas: 1
  service:
    type: ClusterIP
    annotations: {}
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 512Mi}
  # Flags, as `freshet cache --help` lists them.
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  pod: {}

fetcher:
  replicas: 1
  # Private ranges that tenants' Components may fetch from.
  allowCidrs: []
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 512Mi}
  extraArgs: []
  # HTTPS_PROXY goes here.
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  pod: {}

reconciler:
  # Of each shard. With more than one, they elect a leader.
  replicas: 1
  # A Deployment more for each of these values of the label freshet.dev/shard.
  shards: []
  # Private ranges that the kubeConfig of tenants' Components may name.
  allowCidrs: []
  # Whoever can create a Component in one of these administers the cluster. By default the release's.
  trustedNamespaces: []
  serviceAccountAnnotations: {}
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 1Gi}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  pod: {}

# The chart makes whatever is not named here, once. Upgrades, rollbacks and an uninstall leave it.
tokens:
  # Secrets with the key `token`.
  existingSecrets: {ci: "", fetcher: "", reconciler: ""}

tls:
  # Secrets with tls.crt, tls.key and ca.crt, for the name SERVICE.NAMESPACE.svc and, with several
  # replicas, SERVICE-peers.NAMESPACE.svc.
  existingSecrets: {cache: "", fetcher: "", redis: ""}
  # More DNS names and IP addresses for the cache's certificate. Without cert-manager, a change gives
  # it a new authority too, which callers must be handed.
  extraNames: []
  certManager:
    enabled: false
    # An issuer that fills in ca.crt. By default the chart has cert-manager make one.
    issuerRef: {}

redis:
  # A Secret with the key `password`.
  existingSecret: ""
  external:
    # rediss://[USER@]HOST[:PORT][/DB], rediss+sentinel://HOST,HOST/NAME or rediss+cluster://HOST,HOST.
    # With it, the chart runs no Redis.
    url: ""
    # A Secret with the key `password`, if the Sentinels have one.
    sentinelSecret: ""
    # A Secret with the key `ca.crt`, unless a public authority has signed its certificate.
    caSecret: ""
    # Allows one with no TLS or no password.
    insecure: false
  image:
    registry: docker.io
    repository: library/redis
    tag: 8.2-alpine
    digest: ""
    pullPolicy: IfNotPresent
  # Beyond this, blobs are evicted, and fetched again when they are needed.
  maxMemory: 256mb
  # It saves downloads after a restart. Nothing is lost without it.
  persistence:
    enabled: false
    size: 1Gi
    storageClass: ""
    existingClaim: ""
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 512Mi}
  pod: {}

webhook:
  # A Secret with the key `token`. With it, the cache's Service takes webhooks at port 7422, over HTTPS.
  existingSecret: ""

tracing:
  # An OTLP endpoint. With it, the chart runs no Jaeger.
  endpoint: ""
  # grpc or http/protobuf. By default it goes by the endpoint.
  protocol: ""
  # A Secret with the key `headers`, as OTEL_EXPORTER_OTLP_HEADERS takes them.
  headersSecret: ""

# It keeps traces in memory, and has no login.
jaeger:
  enabled: true
  image:
    registry: docker.io
    repository: jaegertracing/jaeger
    tag: 2.20.0
    digest: ""
    pullPolicy: IfNotPresent
  maxTraces: 2000
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 512Mi}
  pod: {}

# The lists are the `from` of a NetworkPolicy. kubectl port-forward needs no entry.
networkPolicy:
  enabled: true
  # Who else may call the cache, such as CI runners in the cluster.
  cacheClients: []
  # Who may send webhooks, such as an ingress controller.
  webhookClients:
    - namespaceSelector: {}
  # Who may reach the admin ports.
  metricsClients:
    - namespaceSelector: {}
  # Who may reach Jaeger's UI.
  jaegerClients: []

podDisruptionBudget:
  enabled: true
  # For a part that is one pod, 0 blocks the drain of its node.
  maxUnavailable: 1

# These two need the CRDs of Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  enabled: false
  labels: {}
