# Copy to .github/workflows/. It needs no secret and no stored result, so it works from a fork.
name: Compile time

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions:
  contents: read

concurrency:
  group: compile-time-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      # HEAD is the pull request merged into its target, so HEAD^1 is the target.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install the project, torch and compile-tracker
        run: pip install -r requirements.txt
      - name: Measure both sides
        shell: bash # which sets pipefail, so that tee does not hide the exit status
        env:
          ACCEPT: ${{ contains(github.event.pull_request.labels.*.name, 'compile-cost-accepted') && 'yes' || '' }}
        run: |
          ctrack ab benchmarks/train_step.py --base-ref 'HEAD^1' --format markdown ${ACCEPT:+--accept} |
            tee "$RUNNER_TEMP/comment.md" "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: comment
          path: ${{ runner.temp }}/comment.md

  # Apart from the gate, so that the pull request's code never runs beside a token that can write.
  comment:
    needs: gate
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: comment
      - name: Post the verdict
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: |
          if [ -s comment.md ]; then
            gh pr comment "$PULL_REQUEST" --body-file comment.md --edit-last --create-if-none
          fi
