#!/usr/bin/env bash
# Makes the bundled sparse networks from nothing, as FOLDER/VARIANT.onnx. Without a VARIANT it makes all eight.
# To ship them, copy those files to engine/crazyengine/bundled. MINUTES and WIDTH override the sizes below.
set -euo pipefail
[ $# -ge 1 ] || { echo "Usage: $0 FOLDER [VARIANT...]" >&2; exit 2; }
out=$1
shift
[ $# -gt 0 ] || set -- crazyhouse chess kingofthehill 3check antichess atomic horde racingkings

for variant in "$@"; do
    minutes=120
    width=256
    if [ "$variant" = crazyhouse ]; then
        minutes=480
        width=512
    fi
    deepcrazyhouse rl -o "$out/$variant" --variant "$variant" --config sparse --minutes "${MINUTES:-$minutes}" \
        --set width="${WIDTH:-$width}"
    cp "$out/$variant/model-int8.onnx" "$out/$variant.onnx"
done
