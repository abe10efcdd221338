# Publishes and signs the image, the chart and the wheel for a tag that starts with v. It is linted, but has never run.
# CONTRIBUTING.md lists the settings that it needs, and SECURITY.md says how to verify what it makes.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

concurrency:
  group: release

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        # The tests of upgrades need the earlier commits.
        with: {persist-credentials: false, fetch-depth: 0}
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with: {python-version: "3.11"}
      - name: Check that the tag is the version
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" pyproject.toml
      - run: .ci/run
      - run: .venv/bin/python -m build
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: {name: dist, path: dist}

  image-and-chart:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 60
    environment: release
    permissions:
      contents: read
      id-token: write # The workflow's own identity signs, so there is no key to keep.
      attestations: write # For the provenance.
    env:
      # A registry's host and a path in it.
      REPOSITORY: ${{ vars.RELEASE_REPOSITORY }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: docker/setup-qemu-action@96fe6ef7f33517b61c61be40b68a1882f3264fb8 # v4.2.0
        with: {cache-image: false}
      - uses: docker/setup-buildx-action@37fe631027851001ddb9b187196cc803df7f5f0e # v4.3.0
        with: {cache-binary: false}
      - uses: azure/setup-helm@9bc31f4ebc9c6b171d7bfbaa5d006ae7abdb4310 # v5.0.1
      - uses: sigstore/cosign-installer@6f9f17788090df1f26f669e9d70d6ae9567deba6 # v4.1.2
      - name: Log in
        env:
          NAME: ${{ secrets.REGISTRY_USER }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          host="${REPOSITORY:?set the variable RELEASE_REPOSITORY}"
          printenv PASSWORD | docker login "${host%%/*}" --username "$NAME" --password-stdin
          printenv PASSWORD | helm registry login "${host%%/*}" --username "$NAME" --password-stdin
      - name: Publish the image
        id: image
        shell: bash
        # The base is resolved once, so that every stage and platform has the same one and the image's label names it.
        run: |
          base="$(sed -n 's/^ARG BASE=//p' Containerfile)"
          digest="$(docker buildx imagetools inspect "$base" --format '{{json .Manifest}}' | jq -er .digest)"
          docker buildx build --file Containerfile --platform linux/amd64,linux/arm64 \
            --build-arg "BASE=${base%@*}@$digest" --label "org.opencontainers.image.base.digest=$digest" \
            --sbom=true --provenance=mode=max --metadata-file built.json \
            --tag "$REPOSITORY/unstale:${GITHUB_REF_NAME#v}" --push .
          built="$(jq -er '."containerimage.digest"' built.json)"
          echo "digest=$built" >> "$GITHUB_OUTPUT"
      - name: Sign the image, and attach the SBOM of each platform
        shell: bash
        env:
          DIGEST: ${{ steps.image.outputs.digest }}
        run: |
          image="$REPOSITORY/unstale"
          cosign sign --yes --recursive "$image@$DIGEST"
          mkdir assets
          for architecture in amd64 arm64; do
            own="$(docker buildx imagetools inspect "$image@$DIGEST" --raw |
              jq -er --arg wanted "$architecture" '.manifests[] | select(.platform.architecture == $wanted) | .digest')"
            sbom="assets/unstale-$architecture.cdx.json"
            docker run --rm --platform "linux/$architecture" --entrypoint cat "$image@$own" /opt/unstale/sbom.cdx.json > "$sbom"
            cosign attest --yes --type cyclonedx --predicate "$sbom" "$image@$DIGEST"
          done
      - uses: actions/attest-build-provenance@a2bbfa25375fe432b6a289bc6b6cd05ecd0c4c32 # v4.1.0
        with:
          subject-name: ${{ env.REPOSITORY }}/unstale
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true
          create-storage-record: false
      - name: Publish and sign the chart, with that image and this release's runbooks as its defaults
        shell: bash
        # The image's digest is no default, since it would outlast a user's own tag or an upgrade that reuses values.
        run: |
          pages="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME"
          sed -i -e "s|^  repository: unstale$|  repository: $REPOSITORY/unstale|" \
            -e "s|^  runbookUrl: |&$pages/|" charts/unstale/values.yaml
          helm package charts/unstale --destination assets
          helm push assets/unstale-*.tgz "oci://$REPOSITORY/charts" 2>&1 | tee pushed.txt
          digest="$(grep --only-matching --max-count=1 'sha256:[0-9a-f]\{64\}' pushed.txt)"
          cosign sign --yes "$REPOSITORY/charts/unstale@$digest"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {name: dist, path: assets}
      - uses: actions/attest-build-provenance@a2bbfa25375fe432b6a289bc6b6cd05ecd0c4c32 # v4.1.0
        with: {subject-path: assets/*}
      - name: Sign the files
        run: for file in assets/*; do cosign sign-blob --yes --bundle "$file.sigstore.json" "$file"; done
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: {name: assets, path: assets}

  files:
    needs: image-and-chart
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write # To create the release.
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {name: assets, path: assets}
      - name: Attach the files to a release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" assets/* --repo "$GITHUB_REPOSITORY" --verify-tag --notes "See CHANGELOG.md."

  # Last, because a version of a wheel can be published only once.
  wheel:
    needs: files
    runs-on: ubuntu-latest
    timeout-minutes: 10
    environment: release
    permissions:
      id-token: write # For trusted publishing.
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {name: dist, path: dist}
      # The one action that is not pinned yet. Pin it to the commit of its latest release before the first run.
      - uses: pypa/gh-action-pypi-publish@release/v1 # zizmor: ignore[unpinned-uses]
