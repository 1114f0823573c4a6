# Copy this to .github/workflows/. It expects medusa's sources as a submodule in tools/medusa.
name: Fuzz

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: recursive

      - uses: foundry-rs/foundry-toolchain@v1

      # A cache entry never changes, so each run saves a new one and restores the newest.
      - name: Restore the corpus
        id: corpus
        uses: actions/cache/restore@v4
        with:
          path: corpus
          key: medusa-corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: medusa-corpus-

      - name: Fuzz
        uses: ./tools/medusa
        with:
          timeout: ${{ github.event_name == 'schedule' && 3600 || 300 }}

      # Also after a failure: the next run replays it first.
      - name: Save the corpus
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: corpus
          key: ${{ steps.corpus.outputs.cache-primary-key }}

      - name: Keep the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: medusa-reports
          path: |
            medusa-reports
            corpus/coverage
            corpus/failures
