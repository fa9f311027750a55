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
    # `.ci/run` takes LLVM 22 from Debian's packages.
    container: rust:bookworm
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v4
      - run: rustup component add clippy rustfmt llvm-tools
      - run: .ci/run
      # Training needs the clients, which are installed here. The wheel's tag makes pip prefer it where it can run.
      - name: Build a wheel with profile guidance
        if: github.event_name == 'push'
        run: |
          python=$HOME/.cache/warpsmith-clients/bin
          "$python/maturin" build --release --locked --pgo --interpreter "$python/python" --out dist
      - uses: actions/upload-artifact@v4
        if: github.event_name == 'push'
        with:
          name: wheel-profile-guided
          path: dist

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: auto
      - name: Compile and run a kernel with the wheel
        shell: bash
        run: |
          pip install dist/*.whl
          warpsmith check examples/saxpy.ll --arch sm_90 --launch examples/saxpy/launch.toml
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist
