#!/usr/bin/env bash
# Makes bundled:human as FOLDER/run/model.onnx, from chess games that people have played. VAL is held out.
# To ship it, copy that file to engine/crazyengine/bundled/human.onnx. MINUTES sets the first stage's time.
set -euo pipefail
[ $# -ge 3 ] || { echo "Usage: $0 FOLDER VAL.pgn GAMES.pgn..." >&2; exit 2; }
out=$1
val=$2
shift 2

deepcrazyhouse convert "$val" -o "$out/data" --variant chess --split val --unique
deepcrazyhouse convert "$@" -o "$out/data" --variant chess --split train --unique
deepcrazyhouse train "$out/data" -o "$out/first" --minutes "${MINUTES:-25}" --set batch_steps=3000
deepcrazyhouse train "$out/data" -o "$out/run" --init "$out/first/model.onnx" --steps 28783 \
    --set batch_steps=3000 --set max_lr=0.01
