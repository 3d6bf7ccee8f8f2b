# Surveys and measures new engine releases, proposes their scores, and publishes the matrix page.
name: matrix

on:
  schedule:
    - cron: "43 5 * * *"
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency: matrix

jobs:
  # This runs an engine's newest code, so it can write nothing but its artifact.
  measure:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install -e ".[compat,proxy]"
      - run: |
          PATH="$PATH:$CONDA/bin" .ci/measure-new || {
            [ $? = 1 ] && echo "::warning::toolgraft failed a case, or a release did not run."
          }
      - uses: actions/upload-artifact@v4
        with:
          name: facts
          path: plugins/*/facts/**/*.json

  build:
    needs: measure
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          name: facts
          path: ${{ runner.temp }}/facts
      - name: Take only the data from the artifact
        run: |
          rsync -r --include='/*/' --include='/*/facts/' --include='/*/facts/scores/' \
            --include='/*/facts/**.json' --exclude='*' "$RUNNER_TEMP/facts/" plugins/
      - run: pip install -e ".[compat]"
      - run: python docs/generate.py && toolgraft matrix --html "$RUNNER_TEMP/site"
      - uses: actions/upload-pages-artifact@v3
        with:
          path: ${{ runner.temp }}/site
      - name: Propose the new scores
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git add plugins docs README.md
          git diff --cached --quiet && exit
          git -c user.name="github-actions[bot]" \
            -c user.email="41898282+github-actions[bot]@users.noreply.github.com" \
            commit -m "Survey and measure new engine releases"
          git push --force origin HEAD:refs/heads/new-releases
          if [ -z "$(gh pr list --head new-releases --json number --jq '.[]')" ]; then
            gh pr create --head new-releases --title "Survey and measure new engine releases" \
              --body "Before you merge, follow the other steps in docs/add-a-release.md."
          fi

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v4
