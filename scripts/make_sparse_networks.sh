#!/usr/bin/env bash
# Improves the bundled sparse networks by self-play, as FOLDER/VARIANT.onnx. Without a VARIANT it takes all eight.
# MINUTES overrides the length of a run. To ship a network, copy it to engine/crazyengine/bundled, and then run
# scripts/calibrate_levels.py for its variant.
set -euo pipefail
[ $# -ge 1 ] || { echo "Usage: $0 FOLDER [VARIANT...]" >&2; exit 2; }
out=$1
shift
[ $# -gt 0 ] || set -- crazyhouse chess kingofthehill 3check antichess atomic horde racingkings

for variant in "$@"; do
    deepcrazyhouse rl -o "$out/$variant" --init "bundled:$variant" --set features=default --minutes "${MINUTES:-60}"
    cp "$out/$variant/model-int8.onnx" "$out/$variant.onnx"
done
