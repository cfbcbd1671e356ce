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
          tests/DeepCrazyhouse/data/loader/test_batches.py tests/crazyengine/bundled/test_networks.py tests/crazyengine/convolutional/test_planes.py tests/crazyengine/player/test_engine.py tests/DeepCrazyhouse/data/pgn/test_reader.py
          tests/end_to_end/test_platforms.py tests/crazyengine/rules/test_rules.py tests/crazyengine/search/test_forest.py tests/end_to_end/test_stored_formats.py
      - run: deepcrazyhouse demo
