name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt
      - run: rustup default 1.95
      - uses: Swatinem/rust-cache@v2
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: actions/setup-python@v5
        if: runner.os == 'Linux'
        with:
          python-version: "3.11"
      - name: Run every check
        if: runner.os == 'Linux'
        run: |
          GOBIN="$RUNNER_TEMP/bin" go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.7
          PATH="$RUNNER_TEMP/bin:$PATH" .ci/run
      # These runners lack Redis, LCOV, crytic-compile and Vyper, so their tests are left out by name.
      - run: >-
          cargo test --locked -- --skip cluster:: --skip compile::crytic::
          --skip compile::vyper:: --skip functions_and_branches_never_contradict_their_lines
        if: runner.os != 'Linux'
