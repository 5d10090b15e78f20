name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    # .ci/run installs what it needs on Debian, as root.
    container:
      image: python:3.11-bookworm
      options: --init --shm-size=1g
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
