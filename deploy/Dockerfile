# From the top of the checkout: docker build -f deploy/Dockerfile -t freshet:0.1.0 .

# Rust and a C compiler.
ARG BUILDER_IMAGE=rust:1.95-bookworm
# A glibc at least as new as the builder's. Either apt, or CA certificates, ssh, gpg and Git 2.37 or later.
ARG RUNTIME_IMAGE=debian:bookworm-slim
# Each with a shell, and its program on the PATH.
ARG HELM_IMAGE=alpine/helm:4.2.0
ARG KUSTOMIZE_IMAGE=registry.k8s.io/kustomize/kustomize:v5.8.1
ARG SOPS_IMAGE=ghcr.io/getsops/sops:v3.13.1-alpine

FROM ${HELM_IMAGE} AS helm
RUN cp "$(command -v helm)" /helm

FROM ${KUSTOMIZE_IMAGE} AS kustomize
RUN cp "$(command -v kustomize)" /kustomize

FROM ${SOPS_IMAGE} AS sops
RUN cp "$(command -v sops)" /sops

# The workspace with no code in it, which changes only when a manifest does.
FROM ${BUILDER_IMAGE} AS skeleton
COPY crates /crates
WORKDIR /skeleton
COPY Cargo.toml Cargo.lock ./
RUN for crate in /crates/*; do \
      mkdir -p ".$crate/src" && cp "$crate/Cargo.toml" ".$crate" && : >".$crate/src/lib.rs"; \
    done \
 && echo 'fn main() {}' >crates/cli/src/main.rs

FROM ${BUILDER_IMAGE} AS build
ARG PROFILE=release
ARG FEATURES=
WORKDIR /src
COPY --from=skeleton /skeleton ./
RUN cargo build --locked --profile "$PROFILE" --package freshet-cli --features "$FEATURES"
# Cargo goes by times, and the sources may be older than the layer above.
COPY crates crates
RUN find crates -name lib.rs -exec touch {} + -o -name main.rs -exec touch {} + \
 && cargo build --locked --profile "$PROFILE" --package freshet-cli --features "$FEATURES" \
 && cp target/*/freshet /freshet

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="Freshet" \
      org.opencontainers.image.description="Keeps a Kubernetes cluster equal to what a remote source says now" \
      org.opencontainers.image.licenses="Apache-2.0"
# ssh refuses to run as a user that has no name.
RUN if ! command -v git || ! command -v ssh || ! command -v gpg; then \
      apt-get update && apt-get install --yes --no-install-recommends ca-certificates git gpg openssh-client \
      && rm -r /var/lib/apt/lists; \
    fi \
 && echo freshet:x:65532:65532::/tmp:/usr/sbin/nologin >>/etc/passwd
COPY --from=helm /helm /usr/local/bin/
COPY --from=kustomize /kustomize /usr/local/bin/
COPY --from=sops /sops /usr/local/bin/
COPY LICENSE /usr/share/doc/freshet/LICENSE
COPY --from=build /freshet /usr/local/bin/freshet
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/freshet"]
