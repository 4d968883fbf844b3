name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      # As root, to install system packages. The real data is not here, so its tests may skip.
      - run: sudo -E env "PATH=$PATH" LIDARANCHORS_NO_SKIPS= .ci/run
