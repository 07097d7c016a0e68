name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          # The scenarios build 0.15 from Git's history.
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/tools
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run
