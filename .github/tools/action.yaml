name: Tools
description: The Rust that Cargo.toml names, and micromamba
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        version=$(sed -n 's/^rust-version = "\(.*\)"/\1.0/p' Cargo.toml)
        rustup toolchain install "$version" --profile minimal --component rustfmt,clippy
        rustup default "$version"
    - if: runner.os == 'Linux'
      uses: mamba-org/setup-micromamba@v2
