# Publishes the image, the chart and the wheel for a tag such as v0.1.0. It is linted, but has never run.
# CONTRIBUTING.md lists the settings that it needs.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - name: Check that the tag is the version
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" pyproject.toml
      - run: .ci/run
      - run: .venv/bin/python -m build
      - uses: actions/upload-artifact@v4
        with: {name: dist, path: dist}

  image-and-chart:
    needs: build
    runs-on: ubuntu-latest
    environment: release
    env:
      # A registry's host and a path in it.
      REPOSITORY: ${{ vars.RELEASE_REPOSITORY }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - name: Log in
        env:
          NAME: ${{ secrets.REGISTRY_USER }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          host="${REPOSITORY:?set the variable RELEASE_REPOSITORY}"
          printenv PASSWORD | docker login "${host%%/*}" --username "$NAME" --password-stdin
          printenv PASSWORD | helm registry login "${host%%/*}" --username "$NAME" --password-stdin
      - name: Publish the image
        run: >-
          docker buildx build --file Containerfile --platform linux/amd64,linux/arm64
          --tag "$REPOSITORY/unstale:${GITHUB_REF_NAME#v}" --push .
      - name: Publish the chart, with that image as its default
        run: |
          sed -i "s|^  repository: unstale$|  repository: $REPOSITORY/unstale|" charts/unstale/values.yaml
          helm package charts/unstale
          helm push "unstale-${GITHUB_REF_NAME#v}.tgz" "oci://$REPOSITORY/charts"

  # Last, because a version of a wheel can be published only once.
  wheel:
    needs: image-and-chart
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with: {name: dist, path: dist}
      - uses: pypa/gh-action-pypi-publish@release/v1
