# The comment above each value is its description in docs/reference/chart-values.md.
# Run `cargo xtask generate` after a change.

# The prefix of the names of the chart's objects. Defaults to the release name, with "-freshet"
# added if the release name does not contain "freshet".
fullnameOverride: ""

# A registry that replaces the registry of every image, such as mirror.example.com/prefix. Use this
# for a mirror or an air-gapped cluster.
imageRegistry: ""
# The names of the Secrets that every pod uses to pull images.
imagePullSecrets: []

# The Freshet image. The cache, the fetcher and the reconciler all run this image.
image:
  # The registry of the Freshet image. If empty, the image name has no registry.
  registry: ""
  # The repository of the Freshet image.
  repository: freshet
  # The tag of the Freshet image. Defaults to the chart's appVersion.
  tag: ""
  # The digest of the Freshet image, as sha256:…. If set, it is used instead of the tag.
  digest: ""
  # The pull policy of the Freshet image.
  pullPolicy: IfNotPresent

crd:
  # Installs the Component CRD. `helm upgrade` upgrades the CRD, and `helm uninstall` keeps the CRD.
  install: true

rbac:
  # The ClusterRole that the reconciler is bound to. The role must allow the reconciler to write
  # every object of a trusted Component, to watch every delivered kind, to watch and impersonate
  # ServiceAccounts, and to use Leases. To notice every restore of etcd, it must allow watching the
  # Leases in kube-system. To show the log of a failed hook, it must also allow reading
  # pods, pods/log and Secrets. Notifiers need the rights to list and watch them, and to patch
  # notifiers/status. If empty, the chart creates no binding.
  clusterRole: cluster-admin

# Permissions for a CI job that runs `freshet invalidate`.
ci:
  # Creates a Role that can read the CI token, the cache's CA and the Components in the release's
  # namespace. The Role can also port-forward to every pod in that namespace.
  role: true
  # The users, groups and ServiceAccounts that get the CI Role, as `subjects` of a RoleBinding.
  subjects: []

logs:
  # The log level of the three services.
  level: info
  # The log format of the three services.
  format: json

# Settings for every pod. To change the pods of one service, use `cache.pod`, `fetcher.pod`,
# `reconciler.pod`, `redis.pod` or `jaeger.pod`.
pod:
  # More labels for every pod.
  labels: {}
  # More annotations for every pod.
  annotations: {}
  # The node selector of every pod.
  nodeSelector: {}
  # The tolerations of every pod.
  tolerations: []
  # The affinity of every pod.
  affinity: {}
  # The PriorityClass of every pod.
  priorityClassName: ""
  # The security context of every pod. If the cluster assigns ids, as OpenShift does, set runAsUser,
  # runAsGroup and fsGroup to null.
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}

# The cache stores fetched content in Redis, and receives invalidations and webhooks.
cache:
  # The number of cache pods. values-ha.yaml sets 2 for each service.
  replicas: 1
  service:
    # The type of the cache's Service. To call the cache from outside the cluster, also set
    # `tls.extraNames` and `networkPolicy.cacheClients`.
    type: ClusterIP
    # Annotations for the cache's Service.
    annotations: {}
  # The resource requests and limits of the cache.
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 512Mi}
  # More flags for the cache. `freshet cache --help` lists all flags.
  extraArgs: []
  # More environment variables for the cache, as in a pod spec. A variable here replaces the chart's
  # variable of the same name.
  extraEnv: []
  # More volumes for the cache's pods.
  extraVolumes: []
  # More volume mounts for the cache's container.
  extraVolumeMounts: []
  # Pod settings for the cache only. They have the same keys as `pod`, and are merged over `pod`.
  pod: {}

# The fetcher downloads sources, and publishes their content to the cache.
fetcher:
  # The number of fetcher pods.
  replicas: 1
  # Address ranges that the fetcher may connect to although the address guard would refuse them,
  # such as 10.0.0.0/8. A Component outside the trusted namespaces needs this to fetch from a
  # private address.
  allowCidrs: []
  # The most space that clones of Git repositories take in an emptyDir on the node's disk. One
  # repository may take half of this space.
  maxCloneDisk: 8GiB
  # The resource requests and limits of the fetcher.
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 512Mi}
  # More flags for the fetcher. `freshet fetcher --help` lists all flags.
  extraArgs: []
  # More environment variables for the fetcher, as in a pod spec. To use a proxy, set HTTPS_PROXY
  # here. A variable here replaces the chart's variable of the same name.
  extraEnv: []
  # More volumes for the fetcher's pods.
  extraVolumes: []
  # More volume mounts for the fetcher's container.
  extraVolumeMounts: []
  # Pod settings for the fetcher only. They have the same keys as `pod`, and are merged over `pod`.
  pod: {}

# The reconciler renders and applies each Component's objects, and repairs drift.
reconciler:
  # The number of reconciler pods for each shard. With more than one pod, the pods elect a leader.
  replicas: 1
  # The names of additional shards. Each shard gets its own Deployment, which reconciles the
  # Components whose label freshet.dev/shard has that name.
  shards: []
  # Address ranges that a Component's `kubeConfig` may point to although the address guard would
  # refuse them. A Component outside the trusted namespaces needs this to deliver to a cluster at a
  # private address.
  allowCidrs: []
  # The namespaces whose Components have the reconciler's own permissions. Anyone who can create a
  # Component in one of these namespaces is a cluster administrator. Defaults to the release's
  # namespace.
  trustedNamespaces: []
  budgets:
    # The size of one untrusted namespace's records, such as 256MiB. Empty means the default of
    # `--budget-stored-size`.
    storedSize: ""
    # The number of its Components. Empty means the default of `--budget-components`.
    components: ""
    # The number of its different includes. Empty means the default of `--budget-includes`.
    includes: ""
    # Its polls in a minute, of all sources and includes. Empty means the default of `--budget-fetches`.
    fetches: ""
    # Its time for renders in an hour, such as 30m. Empty means the default of `--budget-render-time`.
    renderTime: ""
  # Annotations for the reconciler's ServiceAccount.
  serviceAccountAnnotations: {}
  # The resource requests and limits of the reconciler.
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 1Gi}
  # More flags for the reconciler. `freshet reconciler --help` lists all flags.
  extraArgs: []
  # More environment variables for the reconciler, as in a pod spec. A variable here replaces the
  # chart's variable of the same name.
  extraEnv: []
  # More volumes for the reconciler's pods.
  extraVolumes: []
  # More volume mounts for the reconciler's container.
  extraVolumeMounts: []
  # Pod settings for the reconciler only. They have the same keys as `pod`, and are merged over
  # `pod`.
  pod: {}

# The tokens that callers send to the services. The chart generates each token that you do not
# provide, once. Upgrades, rollbacks and an uninstall keep the generated Secrets.
tokens:
  existingSecrets:
    # The name of your own Secret with the CI token, under the key `token`.
    ci: ""
    # The name of your own Secret with the fetcher's token, under the key `token`.
    fetcher: ""
    # The name of your own Secret with the reconciler's token, under the key `token`.
    reconciler: ""

# The TLS certificates of the cache, the fetcher and Redis. The chart generates each certificate
# that you do not provide, once. Upgrades, rollbacks and an uninstall keep the generated Secrets.
tls:
  existingSecrets:
    # The name of your own Secret with the cache's `tls.crt`, `tls.key` and `ca.crt`. The
    # certificate must be valid for SERVICE.NAMESPACE.svc, and with several replicas also for
    # SERVICE-peers.NAMESPACE.svc. SERVICE is the name of the Service, such as freshet-cache.
    cache: ""
    # The name of your own Secret with the fetcher's `tls.crt`, `tls.key` and `ca.crt`. The
    # certificate must be valid for SERVICE.NAMESPACE.svc, and with several replicas also for
    # SERVICE-peers.NAMESPACE.svc.
    fetcher: ""
    # The name of your own Secret with `tls.crt`, `tls.key` and `ca.crt` for the chart's Redis. The
    # certificate must be valid for SERVICE.NAMESPACE.svc.
    redis: ""
  # More DNS names and IP addresses for the cache's certificate. Without cert-manager, a change to
  # this list also generates a new CA, which you must give to every caller.
  extraNames: []
  certManager:
    # Uses cert-manager to issue the certificates.
    enabled: false
    # The cert-manager issuer, with `name`, `kind` and `group`. The issuer must fill in `ca.crt`. By
    # default, the chart creates a self-signed CA issuer.
    issuerRef: {}

# The cache's store. The chart runs one Redis pod, unless `redis.external.url` is set.
redis:
  # The name of your own Secret with the Redis password, under the key `password`. By default, the
  # chart generates a password for its own Redis.
  existingSecret: ""
  external:
    # The URL of your own Redis, without a password: `rediss://[USER@]HOST[:PORT][/DB]`,
    # `rediss+sentinel://HOST,HOST/NAME` or `rediss+cluster://HOST,HOST`. If set, the chart runs no
    # Redis.
    url: ""
    # The name of a Secret with the password of the Sentinels, under the key `password`. Set this
    # only if the Sentinels have a password.
    sentinelSecret: ""
    # The name of a Secret with the CA of your Redis, under the key `ca.crt`. Not needed if a public
    # CA signed the certificate of your Redis.
    caSecret: ""
    # Allows an external Redis without TLS or without a password. Anyone who can write to Redis
    # controls the cluster.
    insecure: false
  image:
    # The registry of the Redis image.
    registry: docker.io
    # The repository of the Redis image.
    repository: library/redis
    # The tag of the Redis image.
    tag: 8.2-alpine
    # The digest of the Redis image, as sha256:…. If set, it is used instead of the tag.
    digest: ""
    # The pull policy of the Redis image.
    pullPolicy: IfNotPresent
  # How much memory Redis may use for data. Above this limit, Redis evicts cached content, and
  # Freshet fetches the content again when it is needed.
  maxMemory: 256mb
  persistence:
    # Keeps the data of Redis on a volume. This only saves downloads after a restart: nothing is
    # lost without the volume.
    enabled: false
    # The size of the Redis volume.
    size: 1Gi
    # The StorageClass of the Redis volume. Defaults to the cluster's default StorageClass.
    storageClass: ""
    # The name of your own PersistentVolumeClaim for Redis. By default, the chart creates a claim.
    existingClaim: ""
  # The resource requests and limits of Redis.
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 512Mi}
  # Pod settings for Redis only. They have the same keys as `pod`, and are merged over `pod`.
  pod: {}

webhook:
  # The name of a Secret with the webhook secret, under the key `token`. If set, the cache's Service
  # accepts webhooks on port 7422, over HTTPS.
  existingSecret: ""

# Where the services send traces. By default, they send traces to the chart's Jaeger.
tracing:
  # The OTLP endpoint of your own collector, as an http or https URL. If set, the chart runs no
  # Jaeger.
  endpoint: ""
  # The OTLP protocol of your collector. If empty, the protocol is http/protobuf for an endpoint
  # with port 4318 or a path, and otherwise grpc.
  protocol: ""
  # The name of a Secret with headers for your collector, under the key `headers`, in the format of
  # OTEL_EXPORTER_OTLP_HEADERS.
  headersSecret: ""

# The chart's Jaeger keeps traces in memory, and has no login.
jaeger:
  # Runs Jaeger, unless `tracing.endpoint` is set.
  enabled: true
  image:
    # The registry of the Jaeger image.
    registry: docker.io
    # The repository of the Jaeger image.
    repository: jaegertracing/jaeger
    # The tag of the Jaeger image.
    tag: 2.20.0
    # The digest of the Jaeger image, as sha256:…. If set, it is used instead of the tag.
    digest: ""
    # The pull policy of the Jaeger image.
    pullPolicy: IfNotPresent
  # How many traces Jaeger keeps.
  maxTraces: 2000
  # The resource requests and limits of Jaeger.
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 512Mi}
  # Pod settings for Jaeger only. They have the same keys as `pod`, and are merged over `pod`.
  pod: {}

# Each list of clients has the format of `from` in a NetworkPolicy. `kubectl port-forward` needs no
# entry.
networkPolicy:
  # Creates NetworkPolicies that let each pod accept only the connections that it needs.
  enabled: true
  # Other clients that may call the cache, such as CI runners in the cluster.
  cacheClients: []
  # The clients that may send webhooks, such as an ingress controller. The default allows every pod
  # in the cluster.
  webhookClients:
    - namespaceSelector: {}
  # The clients that may connect to the admin ports, such as Prometheus. The default allows every
  # pod in the cluster.
  metricsClients:
    - namespaceSelector: {}
  # The clients that may connect to Jaeger's UI.
  jaegerClients: []

podDisruptionBudget:
  # Creates a PodDisruptionBudget for the cache, the fetcher, the reconciler and the chart's Redis.
  enabled: true
  # How many pods of a service may be unavailable, as a number or a percentage. For a service with
  # one pod, 0 blocks the drain of the pod's node.
  maxUnavailable: 1

serviceMonitor:
  # Creates a ServiceMonitor that scrapes the three services. This needs the CRDs of Prometheus
  # Operator.
  enabled: false
  # How often Prometheus scrapes the services.
  interval: 30s
  # More labels for the ServiceMonitor, so that your Prometheus selects it.
  labels: {}

prometheusRule:
  # Creates a PrometheusRule with the alerts in files/alerts.yaml. This needs the CRDs of Prometheus
  # Operator.
  enabled: false
  # More labels for the PrometheusRule, so that your Prometheus selects it.
  labels: {}
