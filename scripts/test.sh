#!/usr/bin/env bash
# The tests. With --slow first, the long checks run too. Other arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
use_environment dev
tier="not slow"
if [ "${1:-}" = --slow ]; then
    tier=""
    shift
fi
[ -z "${DEEPCRAZYHOUSE_CORPUS:-}" ] || DEEPCRAZYHOUSE_CORPUS=$(cd "$DEEPCRAZYHOUSE_CORPUS" && pwd)
cd "$root"
python tests/support/compiling.py
exec pytest --numprocesses 2 --dist worksteal -m "$tier" "$@"
