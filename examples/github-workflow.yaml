# Plans each pull request, and publishes from main. Copy it to .github/workflows/catalogs.yaml, beside a config.yaml at the top of the repository.
#
# Set ARCHIVE_URL and ARCHIVE_SHA256 below. Make an environment `publish`, limit it to main, and give it the secret REGISTRY_AUTH:
# a Docker config, for `authorizationToken: {env: REGISTRY_AUTH}`.
#
# A config can send any variable to any host, and a pull request can change the config. So the plan gets no secret,
# and must never run on pull_request_target. If a source needs a login, give the plan a read-only one, which whoever can push a branch may take.
name: catalogs

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Publish with no gate, and let held removals through
        type: boolean

permissions:
  contents: read

env:
  # The linux-amd64 archive that `make dist` builds.
  ARCHIVE_URL: https://downloads.example.com/catalogsync-linux-amd64.tar.gz
  ARCHIVE_SHA256: replace-me
  FAIL_ON: stranded,package-removed,channel-removed,removals-held

jobs:
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          fetch-depth: 2
          persist-credentials: false
      - &install
        name: Install
        run: |
          cd "$RUNNER_TEMP"
          curl --fail --silent --show-error --location --output archive.tar.gz "$ARCHIVE_URL"
          echo "$ARCHIVE_SHA256  archive.tar.gz" | sha256sum --check
          mkdir tool
          tar -xzf archive.tar.gz -C tool --strip-components 1
          echo "$RUNNER_TEMP/tool" >> "$GITHUB_PATH"
      - name: Check
        run: catalogsync check --config config.yaml --skip-files
      - name: Plan
        # The commit is the pull request's merge, so its first parent is the base. The first pull request finds no config there.
        run: |
          git worktree add --detach "$RUNNER_TEMP/base" HEAD^1
          touch "$RUNNER_TEMP/base/config.yaml"
          catalogsync plan --config config.yaml --base "$RUNNER_TEMP/base/config.yaml" \
            --fail-on "$FAIL_ON,rule-unmet" -o markdown >> "$GITHUB_STEP_SUMMARY"

  publish:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    environment: publish
    concurrency: publish
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          # A rerun of an old run would otherwise publish its old config, and so lift a block.
          ref: main
          persist-credentials: false
      - *install
      - name: Sync
        # The runner keeps no store. The gate and the holds go by the published images.
        env:
          REGISTRY_AUTH: ${{ secrets.REGISTRY_AUTH }}
          # A rerun must not accept what has come since.
          ACCEPT: ${{ inputs.accept && github.run_attempt == 1 }}
        run: |
          if [ "$ACCEPT" = true ]; then
            catalogsync sync --config config.yaml --allow-removals -o markdown >> "$GITHUB_STEP_SUMMARY"
          else
            catalogsync sync --config config.yaml --fail-on "$FAIL_ON" -o markdown >> "$GITHUB_STEP_SUMMARY"
          fi
