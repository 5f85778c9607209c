# From the top of the checkout: docker build -f deploy/Dockerfile -t freshet:0.1.0 .

# Rust and a C compiler.
ARG BUILDER_IMAGE=rust:1.95-bookworm
# A glibc at least as new as the builder's, libgcc, and CA certificates.
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian12:nonroot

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
WORKDIR /src
COPY --from=skeleton /skeleton ./
RUN cargo build --locked --profile "$PROFILE" --package freshet-cli
# Cargo goes by times, and the sources may be older than the layer above.
COPY crates crates
RUN find crates -name lib.rs -exec touch {} + -o -name main.rs -exec touch {} + \
 && cargo build --locked --profile "$PROFILE" --package freshet-cli \
 && cp target/*/freshet /freshet

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="Freshet" \
      org.opencontainers.image.description="Keeps a Kubernetes cluster equal to what a remote source says now" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY LICENSE /usr/share/doc/freshet/LICENSE
COPY --from=build /freshet /usr/local/bin/freshet
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/freshet"]
