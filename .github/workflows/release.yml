# A tag such as v0.1.0 publishes the image, the chart and the binaries.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  names:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      version: ${{ steps.names.outputs.version }}
      owner: ${{ steps.names.outputs.owner }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - id: names
        name: Check that the tag, the crates and the chart agree
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -qxF "version = \"$version\"" Cargo.toml
          grep -qxF "version: $version" deploy/helm/freshet/Chart.yaml
          grep -qxF "appVersion: $version" deploy/helm/freshet/Chart.yaml
          printf 'version=%s\nowner=%s\n' "$version" "${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_OUTPUT"

  # The Linux binary is the one in the image.
  linux:
    needs: names
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ghcr.io/${{ needs.names.outputs.owner }}/freshet:${{ needs.names.outputs.version }}-${{ matrix.arch }}
      ARCHIVE: freshet-${{ needs.names.outputs.version }}-linux-${{ matrix.arch }}.tar.gz
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - name: Build
        run: |
          docker build --file deploy/Dockerfile --tag "$IMAGE" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" .
          docker run --name built "$IMAGE" --version
          docker cp built:/usr/local/bin/freshet freshet
          tar -czf "$ARCHIVE" freshet LICENSE
      - name: Push
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$IMAGE"
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.arch }}
          path: ${{ env.ARCHIVE }}

  macos:
    needs: names
    runs-on: macos-15
    timeout-minutes: 60
    env:
      ARCHIVE: freshet-${{ needs.names.outputs.version }}-darwin-arm64.tar.gz
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - name: Build
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 build --locked --release --package freshet-cli
          cp target/release/freshet .
          ./freshet --version
          tar -czf "$ARCHIVE" freshet LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: darwin-arm64
          path: ${{ env.ARCHIVE }}

  publish:
    needs: [names, linux, macos]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ needs.names.outputs.version }}
      OWNER: ${{ needs.names.outputs.owner }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v5
        with: {path: dist, merge-multiple: true}
      - name: Join the images
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          image=ghcr.io/$OWNER/freshet:$VERSION
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Push the chart, with that image as its default
        run: |
          yq -i '.image.registry = "ghcr.io" | .image.repository = strenv(OWNER) + "/freshet"' deploy/helm/freshet/values.yaml
          helm package deploy/helm/freshet --destination dist
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "dist/freshet-$VERSION.tgz" "oci://ghcr.io/$OWNER/charts"
      - name: Publish the files
        working-directory: dist
        run: |
          cp ../deploy/helm/freshet/files/crd.yaml .
          files=(*)
          sha256sum -- "${files[@]}" >SHA256SUMS
          flags=(--verify-tag --generate-notes)
          if [[ $VERSION == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" -- "${files[@]}" SHA256SUMS
