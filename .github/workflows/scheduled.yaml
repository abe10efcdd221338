# Scans a fresh image for known vulnerabilities, and runs the tests that take too long for a pull request.
# It is linted, but has never run.
name: Scheduled

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: scheduled

jobs:
  scan:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - run: docker build --pull --file Containerfile --tag localhost/unstale:scanned .
      - run: docker run --rm --entrypoint cat localhost/unstale:scanned /opt/unstale/sbom.cdx.json > sbom.cdx.json
      - name: Scan the Python packages and the libraries inside their wheels
        uses: anchore/scan-action@e1165082ffb1fe366ebaf02d8526e7c4989ea9d2 # v7.4.0
        with: {sbom: sbom.cdx.json, severity-cutoff: high, output-format: table}
      - name: Scan the base
        if: ${{ !cancelled() }}
        uses: anchore/scan-action@e1165082ffb1fe366ebaf02d8526e7c4989ea9d2 # v7.4.0
        with: {image: "localhost/unstale:scanned", severity-cutoff: high, only-fixed: true, output-format: table}

  long-tests:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        target: [test, soak]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false, fetch-depth: 0}
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with: {python-version: "3.11"}
      - run: make "$TARGET"
        env:
          TARGET: ${{ matrix.target }}
          UNSTALE_TEST_FULL_INSTALL: "1"
