# Copy this to .github/workflows/privacy.yml, in a repository that has a tailgate.yaml.
name: Privacy gate

on:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tailgate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      # Tailgate is not on PyPI. Name your clone and a commit, or a path such as ./vendor/tailgate.
      - name: Install Tailgate
        run: pip install "tailgate @ git+https://github.com/YOUR-ORG/tailgate@COMMIT"

      # Exit code 1 (a rule fails) and 3 (insufficient evidence) both fail the job.
      - name: Run the gate
        run: |
          mkdir -p privacy
          tailgate run --html privacy/report.html --junit privacy/junit.xml \
            --markdown privacy/report.md --json > privacy/report.json

      - name: Show the report
        if: ${{ !cancelled() && hashFiles('privacy/report.md') != '' }}
        run: |
          cat privacy/report.md >> "$GITHUB_STEP_SUMMARY"
          tailgate report privacy/report.json

      # Commit the last release's report.json as released.json to turn this step on.
      - name: Compare with the last release
        if: ${{ !cancelled() && hashFiles('released.json') != '' }}
        run: tailgate compare released.json privacy/report.json --fail-on-regression

      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: privacy-report
          path: privacy/
