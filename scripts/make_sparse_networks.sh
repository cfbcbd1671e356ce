#!/usr/bin/env bash
# Makes the bundled sparse networks from nothing, as FOLDER/VARIANT.onnx. Without a VARIANT it makes all eight.
# To ship them, copy those files to engine/crazyengine/bundled. Set MINUTES for another time than 20 minutes each.
set -euo pipefail
[ $# -ge 1 ] || { echo "Usage: $0 FOLDER [VARIANT...]" >&2; exit 2; }
out=$1
shift
[ $# -gt 0 ] || set -- crazyhouse chess kingofthehill 3check antichess atomic horde racingkings

for variant in "$@"; do
    deepcrazyhouse rl -o "$out/$variant" --variant "$variant" --config sparse --minutes "${MINUTES:-20}"
    cp "$out/$variant/model-int8.onnx" "$out/$variant.onnx"
done
