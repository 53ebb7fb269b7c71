# Copy this to .github/workflows/. Someone with write access then labels an issue `agentlite`, or mentions @agentlite in a
# comment, to have it resolved. Its pull request is revised after each of their reviews, and when CI fails on it.
#
# Variables: AGENTLITE_PACKAGE, what `npm install` should fetch (the URL of a tarball from `npm pack`);
#            AGENTLITE_MODEL, such as anthropic/claude-sonnet-5;
#            AGENTLITE_MAX_COST (dollars) and AGENTLITE_MAX_TOKENS, optional limits for each run.
# Secrets:   the model's key, and AGENTLITE_APP_KEY with the variable AGENTLITE_APP_ID if you use a GitHub App.
#
# Without an App, GITHUB_TOKEN opens the pull request. That needs "Allow GitHub Actions to create and approve pull
# requests" in the repository's settings, and your own workflows do not run on it until a person closes and reopens it.
name: AgentLite

on:
  issues:
    types: [labeled]
  issue_comment:
    types: [created]
  pull_request_review:
    types: [submitted]
  workflow_run:
    workflows: [CI] # The name of the workflow that runs your checks.
    types: [completed]
  workflow_dispatch:
    inputs:
      failed_run:
        description: The id of a run of this workflow, to resume it
        required: true

permissions: {}

jobs:
  # A check of this name is never taken for a failure to mend.
  agentlite:
    # Its own posts end with a marker, and start nothing. Nor does a fork.
    if: >-
      github.event_name == 'workflow_dispatch' ||
      github.event.label.name == 'agentlite' ||
      (contains(github.event.comment.body, '@agentlite') && !contains(github.event.comment.body, '<!-- agentlite:')) ||
      (github.event.pull_request.head.repo.full_name == github.repository &&
        startsWith(github.event.pull_request.head.ref, 'agentlite/') &&
        github.event.review.state != 'approved' && !contains(github.event.review.body, '<!-- agentlite:')) ||
      (github.event.workflow_run.conclusion == 'failure' &&
        github.event.workflow_run.head_repository.full_name == github.repository &&
        startsWith(github.event.workflow_run.head_branch, 'agentlite/') && github.event.workflow_run.pull_requests[0])
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    concurrency: agentlite-${{ github.event.issue.number || github.event.pull_request.number || github.event.workflow_run.pull_requests[0].number || inputs.failed_run }}
    permissions:
      actions: read
      checks: read
      statuses: read
      contents: write
      issues: write
      pull-requests: write
    steps:
      # The triage role can set labels too, and so can an issue form. Only a writer's push can make CI fail on such a branch.
      - name: Check that the sender may write
        if: github.event_name != 'workflow_run'
        env:
          GH_TOKEN: ${{ github.token }}
          SENDER: ${{ github.event.sender.login }}
        run: |
          level=$(gh api "repos/$GITHUB_REPOSITORY/collaborators/$SENDER/permission" --jq .permission)
          [ "$level" = admin ] || [ "$level" = write ] || { echo "::error::$SENDER has no write access"; exit 1; }

      # For agentlite.yaml, from the default branch.
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false

      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false

      # Ubuntu 24.04 keeps bubblewrap from making user namespaces unless this is turned off.
      - name: Install
        env:
          PACKAGE: ${{ vars.AGENTLITE_PACKAGE }}
        run: |
          sudo apt-get update -q && sudo apt-get install -y -q bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          npm install --global "${PACKAGE:?Set the variable AGENTLITE_PACKAGE}"

      - id: app
        if: vars.AGENTLITE_APP_ID != ''
        uses: actions/create-github-app-token@v3
        with:
          app-id: ${{ vars.AGENTLITE_APP_ID }}
          private-key: ${{ secrets.AGENTLITE_APP_KEY }}

      - if: github.event_name == 'workflow_dispatch'
        uses: actions/download-artifact@v7
        with:
          name: agentlite-run
          path: .agentlite
          run-id: ${{ inputs.failed_run }}
          github-token: ${{ github.token }}

      # Its own limit is lower than the job's, which leaves time for the upload.
      - name: Resolve
        timeout-minutes: 50
        env:
          GITHUB_TOKEN: ${{ steps.app.outputs.token || github.token }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          MODEL: ${{ vars.AGENTLITE_MODEL }}
          MAX_COST: ${{ vars.AGENTLITE_MAX_COST }}
          MAX_TOKENS: ${{ vars.AGENTLITE_MAX_TOKENS }}
          ISSUE: ${{ github.event.issue.html_url }}
          PULL: ${{ github.event.issue.pull_request.html_url || github.event.pull_request.html_url || github.event.workflow_run.pull_requests[0].number }}
        run: |
          # The config that is trusted is that of the default branch.
          flags=(--trust ${MAX_COST:+--max-cost "$MAX_COST"} ${MAX_TOKENS:+--max-tokens "$MAX_TOKENS"})
          if [ -n "$PULL" ]; then
            agentlite revise "$PULL" ${MODEL:+--model "$MODEL"} "${flags[@]}"
          elif [ -n "$ISSUE" ]; then
            agentlite resolve "$ISSUE" ${MODEL:+--model "$MODEL"} "${flags[@]}"
          else
            agentlite resume "$(agentlite runs --json | jq -r '.runs[0].id')" "${flags[@]}"
          fi

      - name: Keep the run, to resume it or look into it
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: agentlite-run
          path: .agentlite
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true
          retention-days: 14
