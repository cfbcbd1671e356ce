#!/usr/bin/env bash
# Checks the JSDoc types of the page's JavaScript. Nothing is built.
set -euo pipefail
cd "$(dirname "$0")/.."
if ! command -v npx >/dev/null; then
    echo "Skipped: the page's types are not checked, because Node.js (npx) is not installed." >&2
    exit
fi
exec npx --yes --package typescript@7.1.2 \
    tsc --allowJs --checkJs --noEmit --strict --target es2022 --module es2022 DeepCrazyhouse/web/static/*.js
