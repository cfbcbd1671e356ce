#!/usr/bin/env bash
# Improves the bundled sparse networks by self-play and tunes them, as FOLDER/VARIANT.onnx.zst. Without a VARIANT it
# takes all eight. MINUTES and TUNING_MINUTES override the lengths. To ship a network, put it in the place of its
# predecessor in engine/crazyengine/bundled, and then run scripts/calibrate_levels.py for its variant.
set -euo pipefail
[ $# -ge 1 ] || { echo "Usage: $0 FOLDER [VARIANT...]" >&2; exit 2; }
out=$1
shift
[ $# -gt 0 ] || set -- crazyhouse chess kingofthehill 3check antichess atomic horde racingkings

for variant in "$@"; do
    deepcrazyhouse rl -o "$out/$variant" --init "bundled:$variant" --set features=default --minutes "${MINUTES:-120}"
    deepcrazyhouse tune "$out/$variant/model-int8.onnx" -o "$out/$variant.onnx" --minutes "${TUNING_MINUTES:-20}"
    zstd -19 --force "$out/$variant.onnx"
done
