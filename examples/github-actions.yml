# Copy to .github/workflows/ in a project whose tests call Dataproc, and set the repository
# variable EMULATOR_WHEEL to the URL or path of the emulator's wheel for Linux on x86-64.
name: Tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5

      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"

      - run: pip install -r requirements.txt pytest "$WHEEL"
        env:
          WHEEL: ${{ vars.EMULATOR_WHEEL }}

      # `run` starts an emulator, points the clients at it, and passes on pytest's exit code.
      - run: dataproc-emulator run -- pytest
