#!/usr/bin/env bash
# From the bundled games to an engine. Arguments go to `deepcrazyhouse demo`.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
use_environment
exec deepcrazyhouse demo "$@"
