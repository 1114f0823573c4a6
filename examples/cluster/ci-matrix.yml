# A GitHub Actions workflow in which four runners share one campaign.
# The secret MEDUSA_CLUSTER is the rediss:// URL of a server that all runners reach.
# The variable MEDUSA_REPOSITORY is the Git URL to install medusa from.
name: Fuzz
on:
  schedule: [{ cron: "0 2 * * *" }]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  fuzz:
    runs-on: ubuntu-latest
    strategy:
      # Each node stops by itself when another finds a failure, and writes its report.
      fail-fast: false
      matrix:
        node: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
        with: { submodules: recursive }
      - uses: foundry-rs/foundry-toolchain@v1
      - run: cargo install --locked --git "$REPOSITORY" medusa-rs
        env:
          REPOSITORY: ${{ vars.MEDUSA_REPOSITORY }}
      - run: medusa fuzz --test-limit 0 --timeout 3600 --json-report report.json
        env:
          MEDUSA_CLUSTER: ${{ secrets.MEDUSA_CLUSTER }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report-${{ matrix.node }}
          path: report.json
