# This workflow has not run yet.
name: tests
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run

  # Many tests kill processes and read /proc, so these systems run the others that matter most, and then the demo.
  other-systems:
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest, macos-15-intel]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install . pytest pytest-xdist setproctitle
      - run: >
          pytest --numprocesses 2 -m "not slow"
          tests/test_batches.py tests/test_bundled.py tests/test_encoding.py tests/test_engine.py tests/test_pgn.py
          tests/test_platforms.py tests/test_rules.py tests/test_search.py tests/test_stored_formats.py
      - run: deepcrazyhouse demo
