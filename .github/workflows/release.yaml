name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  # Apple's libraries are needed to link it, so scripts/release cannot build it on Linux.
  macos-plugin:
    runs-on: macos-14
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/tools
      - run: cargo build --release --locked --no-default-features --bin kubectl-m3db
      - uses: actions/upload-artifact@v4
        with:
          name: macos-plugin
          path: target/release/kubectl-m3db

  release:
    needs: [ci, macos-plugin]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: ./.github/tools
      - uses: actions/download-artifact@v4
        with:
          name: macos-plugin
          path: ${{ runner.temp }}
      - name: Try the static programs in the lab
        run: |
          sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" OPTIMISED=1 scripts/test e2e release:: a_release_alone backups::restoring
          sudo chown -R "$USER" . ~/.cargo ~/.rustup /var/tmp/m3-lab-tools
          sudo apt-get install -y --no-install-recommends gcc-aarch64-linux-gnu libc6-dev-arm64-cross
      - name: Build and publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          /var/tmp/m3-lab-tools/bin/crane auth login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          scripts/release --push "ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" --plugin "darwin-arm64=$RUNNER_TEMP/kubectl-m3db" \
            --url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes "CHANGELOG.md has the changes and the upgrade steps."
