# Builds a wheel for each platform and the source distribution, and runs the main job with each. For a tag such as v0.1.0
# it then publishes them, which needs this workflow and its `release` environment to be a trusted publisher of the
# project on PyPI. Started by hand, it only builds and checks.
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
  wheel:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      # The oldest Python that the one abi3 wheel serves.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - uses: PyO3/maturin-action@v1
        with:
          args: --profile wheel --locked --out dist
          manylinux: "2014"
      - name: Run the main job, and the tests that need only NumPy
        run: |
          python -m pip install dist/*.whl pytest
          python .ci/smoke examples/data
          python -m pytest python/tests/test_{arrays,mesh,pickles,processes,installs}.py
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.runner }}
          path: dist

  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "v$(cargo pkgid --package nearfield | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - run: .ci/installs git cargo crates
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - run: python -m pip install dist/*.tar.gz && python .ci/smoke examples/data
      - uses: actions/upload-artifact@v4
        with:
          name: dist-source
          path: dist

  publish:
    if: github.event_name == 'push'
    needs: [wheel, source]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
