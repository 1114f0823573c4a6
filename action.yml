name: medusa
description: Fuzz a Medusa, Echidna or Foundry project, and fail if an invariant breaks.
branding:
  icon: shield
  color: purple

inputs:
  working-directory:
    description: The project's folder.
    default: .
  config:
    description: The config file. By default medusa looks for one.
    default: ""
  timeout:
    description: Seconds of fuzzing in all, which a Foundry project's campaigns share. Compiling, shrinking and reports come on top.
    default: "300"
  corpus-dir:
    description: Where the corpus and the coverage reports go. Cache it to go on where the last run stopped.
    default: corpus
  report-dir:
    description: Where the JSON and JUnit reports and the Foundry tests go.
    default: medusa-reports
  args:
    description: More flags for `medusa fuzz`, split at white space.
    default: ""

runs:
  using: composite
  steps:
    - name: Identify medusa's sources and the runner's image
      id: sources
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find Cargo.toml Cargo.lock src -type f | LC_ALL=C sort | xargs cat | git hash-object --stdin)
        echo "hash=$hash" >> "$GITHUB_OUTPUT"
        # A binary from a newer image may not start on an older one. Containers and self-hosted
        # runners name no image, so the version of glibc is part of the key too.
        glibc=$(getconf GNU_LIBC_VERSION 2>/dev/null || true)
        echo "image=${ImageOS:-}-${glibc// /}" >> "$GITHUB_OUTPUT"

    - name: Restore medusa
      id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/medusa
        key: medusa-binary-${{ runner.os }}-${{ runner.arch }}-${{ steps.sources.outputs.image }}-${{ steps.sources.outputs.hash }}

    - name: Build medusa
      if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        rustup toolchain install stable --profile minimal
        cargo +stable install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/medusa"

    # Saved before fuzzing, since a job that finds a bug fails and would save nothing.
    - name: Save medusa
      if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/medusa
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - name: Fuzz
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        CONFIG: ${{ inputs.config }}
        TIMEOUT: ${{ inputs.timeout }}
        CORPUS: ${{ inputs.corpus-dir }}
        REPORTS: ${{ inputs.report-dir }}
        ARGS: ${{ inputs.args }}
      run: |
        set -o noglob
        coverage=(--coverage-dir "$CORPUS/coverage")
        if [[ $ARGS == *--coverage-dir* ]]; then coverage=(); fi
        # shellcheck disable=SC2086 # ARGS is a list of words.
        "$RUNNER_TEMP/medusa/bin/medusa" fuzz ${CONFIG:+--config "$CONFIG"} \
          --timeout "$TIMEOUT" --corpus-dir "$CORPUS" "${coverage[@]}" \
          --json-report "$REPORTS/report.json" --junit-report "$REPORTS/junit.xml" \
          --reproducer-dir "$REPORTS/reproducers" $ARGS
