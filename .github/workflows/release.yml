# A tag such as v0.2.0 makes a draft release with every platform's files. Nothing is sent to a
# package index or a registry.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      - run: pip install -r release/requirements.txt
      - run: python release/package.py ${{ matrix.target }}
      - name: Try the wheel
        run: |
          pip install dist/*.whl
          dataproc-emulator run -- dataproc-emulator status
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  image:
    needs: package
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          pattern: "*-linux-gnu"
          path: archives
          merge-multiple: true
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - name: Build it from the archives' binaries, in place of the stage that compiles
        run: |
          for pair in amd64:x86_64 arm64:aarch64; do
            mkdir -p "built/out/${pair%:*}"
            tar -xzf archives/*-"${pair#*:}"-unknown-linux-gnu.tar.gz --strip-components=1 -C "built/out/${pair%:*}"
          done
          mkdir dist
          docker buildx build --platform linux/amd64,linux/arm64 --build-context build=built \
            --tag dataproc-emulator --output type=oci,dest=dist/dataproc-emulator-image.tar .
          cd dist
          sha256sum dataproc-emulator-image.tar >dataproc-emulator-image.tar.sha256
      - uses: actions/upload-artifact@v4
        with:
          name: image
          path: dist

  release:
    if: github.ref_type == 'tag'
    needs: [package, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: sha256sum --check ./*.sha256
        working-directory: dist
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
