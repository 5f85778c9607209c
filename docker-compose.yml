# A playground: Freshet, Redis, Jaeger, and a control plane with no nodes. docs/guides/compose.md has the tour.
#
# gRPC here has no TLS and no token, and its port is on loopback. It controls only this control plane.
name: freshet

x-check: &check
  interval: 2s
  timeout: 5s
  retries: 60

x-freshet: &freshet
  image: ${FRESHET_IMAGE:-freshet:0.1.0}
  # Only the cache builds it, and no registry has it.
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  healthcheck:
    <<: *check
    test: [CMD, freshet, ready]

x-settings: &settings
  FRESHET_ADMIN_LISTEN: 0.0.0.0:9090
  FRESHET_CACHE_URL: http://cache:7420
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4317
  OTEL_BSP_SCHEDULE_DELAY: "500"

x-kubectl: &kubectl
  image: ${KUBECTL_IMAGE:-registry.k8s.io/kubectl:v1.34.3}
  entrypoint: [kubectl]
  environment:
    KUBECONFIG: /pki/kubeconfig
  volumes:
    - pki:/pki:ro
    - ./deploy:/deploy:ro,z

services:
  cache:
    <<: *freshet
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [cache, --insecure, --listen=0.0.0.0:7420, --redis-url=redis://redis]
    environment: *settings
    ports: ["127.0.0.1:${CACHE_PORT:-7420}:7420"]
    depends_on:
      redis: {condition: service_healthy}
      jaeger: {condition: service_healthy}

  fetcher:
    <<: *freshet
    command: [fetcher, --insecure, --listen=0.0.0.0:7421, --clone-dir=/var/tmp/clones]
    environment: *settings
    # Git clones go on a disk. Keys stay in /tmp, which is in memory.
    volumes: ["clones:/var/tmp"]
    depends_on:
      cache: {condition: service_healthy}
      origin: {condition: service_healthy}

  reconciler:
    <<: *freshet
    command: [reconciler, --fetcher-url=http://fetcher:7421]
    environment:
      <<: *settings
      KUBECONFIG: /pki/kubeconfig
    volumes: ["pki:/pki:ro"]
    depends_on:
      fetcher: {condition: service_healthy}
      example: {condition: service_completed_successfully}

  redis:
    image: ${REDIS_IMAGE:-redis:8.2-alpine}
    command: [redis-server, --save, "", --protected-mode, "no"]
    healthcheck:
      <<: *check
      test: [CMD, redis-cli, -e, ping]

  jaeger:
    image: ${JAEGER_IMAGE:-jaegertracing/jaeger:2.20.0}
    ports: ["127.0.0.1:${JAEGER_PORT:-16686}:16686"]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:16686/"]

  origin:
    image: ${BUSYBOX_IMAGE:-busybox:1.37}
    command: [httpd, -f, -p, "8080", -h, /www]
    # As process 1 it would ignore SIGTERM.
    init: true
    # The folder, since an editor replaces the file.
    volumes: ["./deploy/compose/origin:/www:ro,z"]
    healthcheck:
      <<: *check
      test: [CMD, nc, 127.0.0.1, "8080", -e, "true"]

  # The control plane.

  pki:
    image: ${OPENSSL_IMAGE:-alpine/openssl:3.5.4}
    entrypoint: [sh, /deploy/compose/pki.sh]
    volumes: ["pki:/pki", "./deploy:/deploy:ro,z"]

  etcd:
    image: ${ETCD_IMAGE:-registry.k8s.io/etcd:3.6.4-0}
    entrypoint: [etcd]
    command: [--data-dir=/data, --listen-client-urls=http://0.0.0.0:2379, --advertise-client-urls=http://etcd:2379]
    volumes: ["etcd:/data"]
    healthcheck:
      <<: *check
      test: [CMD, etcdctl, endpoint, health]

  kube-apiserver:
    image: ${KUBE_APISERVER_IMAGE:-registry.k8s.io/kube-apiserver:v1.34.3}
    entrypoint: [kube-apiserver]
    command:
      - --etcd-servers=http://etcd:2379
      - --tls-cert-file=/pki/server.crt
      - --tls-private-key-file=/pki/server.key
      - --token-auth-file=/pki/tokens.csv
      - --authorization-mode=RBAC
      - --service-account-issuer=https://kube-apiserver
      - --service-account-key-file=/pki/server.crt
      - --service-account-signing-key-file=/pki/server.key
      - --service-cluster-ip-range=10.96.0.0/16
      # Or it would dial the Service addresses of webhooks, which lead out of this network.
      - --enable-aggregator-routing
    volumes: ["pki:/pki:ro"]
    depends_on:
      pki: {condition: service_completed_successfully}
      etcd: {condition: service_healthy}

  # For `docker compose exec kubectl kubectl …`. Its check stands for the API server's, whose image
  # has no client. The proxy, which refuses every path, only keeps it running.
  kubectl:
    <<: *kubectl
    command: [proxy, --reject-paths=.*]
    init: true
    healthcheck:
      <<: *check
      test: [CMD, kubectl, get, --raw=/readyz]
    depends_on: [kube-apiserver]

  crd:
    <<: *kubectl
    command: [apply, --server-side, --force-conflicts, --filename=/deploy/helm/freshet/files/crd.yaml]
    depends_on:
      kubectl: {condition: service_healthy}

  crd-served:
    <<: *kubectl
    command: [wait, --for=condition=Established, --timeout=60s, crd/components.freshet.dev]
    depends_on:
      crd: {condition: service_completed_successfully}

  example:
    <<: *kubectl
    command: [apply, --server-side, --force-conflicts, --filename=/deploy/compose/component.yaml]
    depends_on:
      crd-served: {condition: service_completed_successfully}

volumes:
  clones:
  pki:
  etcd:
