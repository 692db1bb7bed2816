# Copy to .github/workflows/ in a project whose tests call Dataproc, and set the repository
# variables EMULATOR_GIT_URL and EMULATOR_COMMIT to the emulator's source and a commit of it.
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

      - uses: actions/cache@v4
        id: emulator
        with:
          path: ~/.cargo/bin/dataproc-emulator
          key: dataproc-emulator-${{ runner.os }}-${{ runner.arch }}-${{ vars.EMULATOR_COMMIT }}

      - name: Build the emulator
        if: steps.emulator.outputs.cache-hit != 'true'
        env:
          URL: ${{ vars.EMULATOR_GIT_URL }}
          COMMIT: ${{ vars.EMULATOR_COMMIT }}
        run: |
          rustup toolchain install stable --profile minimal
          cargo +stable install --locked --git "$URL" --rev "$COMMIT" dataproc-emulator

      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"

      - run: pip install -r requirements.txt pytest

      # `run` starts an emulator, points the clients at it, and passes on pytest's exit code.
      - run: dataproc-emulator run -- pytest
