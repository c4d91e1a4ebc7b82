# Builds the language packages and keeps them as artifacts of the run. It publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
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
      - name: Test them on this architecture
        run: make test-bindings
      - name: Build them for glibc 2.28
        run: make python java node PORTABLE=1
      - uses: actions/upload-artifact@v4
        with:
          name: bloomline-packages-${{ runner.arch }}
          path: target/packages/
          if-no-files-found: error
