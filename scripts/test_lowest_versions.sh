#!/usr/bin/env bash
# The quick tests in a fresh environment with the lowest version of every dependency: scripts/test_lowest_versions.sh DIR
# Other arguments go to pytest. On Linux, the old PyTorch comes with several gigabytes of CUDA.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
"$(find_python)" -m venv "${1:?Name a folder for the environment.}"
PATH="$(cd "$1" && pwd)/bin:$PATH"
lowest="$(cd "$1" && pwd)/lowest.txt"
shift
cd "$root"
sed -n '/^dependencies/,/^\[project.scripts/p' pyproject.toml | grep -oE '[A-Za-z-]+>=[0-9.]+' | sed 's/>=/==/' | sort -u > "$lowest"
python -m pip install --quiet --no-compile --constraint "$lowest" --editable '.[dev]'
unset PYTHONDONTWRITEBYTECODE
python tests/support/compiling.py
exec pytest --numprocesses 2 --dist worksteal -m "not slow" "$@"
