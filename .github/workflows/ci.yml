name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # On the oldest Rust that Cargo.toml allows, which .ci/run installs.
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
      - uses: mamba-org/setup-micromamba@v2
      - run: bash .ci/run

  # On the newest Rust, and on each architecture's own hardware.
  packages:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@stable
        with:
          components: clippy, rustfmt
      - uses: Swatinem/rust-cache@v2
      - run: make package
      - name: Test the module that was packaged
        run: |
          BLOOMLINE_MODULE="$PWD/target/$(uname -m)-unknown-linux-gnu/release/libbloomline.so" \
            make test
      - run: docker build -f packaging/docker/Dockerfile --target redis .
      - run: docker build -f packaging/docker/Dockerfile --target valkey .
      - uses: actions/upload-artifact@v4
        with:
          name: bloomline-${{ runner.arch }}
          path: |
            target/bloomline-*.tar.gz
            target/bloomline_*.deb
