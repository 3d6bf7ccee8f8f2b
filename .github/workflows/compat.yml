# Runs `toolgraft compat` on each tested release and each newer one, a job apiece.
name: compat

on:
  schedule:
    - cron: "17 4 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      releases: ${{ steps.list.outputs.releases }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install .
      - id: list
        run: |
          toolgraft releases --json > releases.json
          echo "releases=$(jq -c .releases releases.json)" >> "$GITHUB_OUTPUT"
          jq -r '.releases[] | select(.status == "new") | "::warning::\(.release) is new"' releases.json

  compat:
    needs: plan
    name: ${{ matrix.release }} (${{ matrix.status }})
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.releases) }}
    env:
      RELEASE: ${{ matrix.release }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # Scores carry a digest of cases and code, so only what has changed is run again.
      - uses: actions/cache@v4
        with:
          path: results
          key: compat-${{ matrix.release }}-at-${{ github.run_id }}
          restore-keys: compat-${{ matrix.release }}-at-
      - run: pip install ".[compat]"
      - run: PATH="$PATH:$CONDA/bin" toolgraft compat "$RELEASE" --results results
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results-${{ matrix.release }}
          path: results
