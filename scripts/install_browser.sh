#!/usr/bin/env bash
# Installs Debian's Chromium for the page's tests, on a machine that has no browser and lets us, such as CI's.
set -uo pipefail
for browser in chromium chromium-browser google-chrome; do
    command -v "$browser" >/dev/null && exit
done
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    export DEBIAN_FRONTEND=noninteractive
    apt-get update -qq && apt-get install -qq --no-install-recommends chromium >/dev/null && exit
fi
echo "Chromium could not be installed, so the page's tests in a browser will be skipped." >&2
