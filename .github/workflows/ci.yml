name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04 # has Java 17, npm and Chromium
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version: "1.26"}
      - uses: mamba-org/setup-micromamba@v3
        with: {micromamba-binary-path: "${{ runner.temp }}/bin/micromamba", init-shell: none}
      - run: echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      - run: make lint api-check
      - run: make test
      - run: make test-plain

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0} # the version comes from the tags
      - uses: actions/setup-go@v6
        with: {go-version: "1.26"}
      - run: make dist
      - uses: actions/upload-artifact@v4
        with: {name: archives, path: dist/}
      - run: make image IMAGE=radar-output-restructure
      - run: docker run --rm -v "$PWD/examples/topics:/topics:ro" radar-output-restructure -o /output /topics
      - run: docker compose up --build --wait
