#!/usr/bin/env bash
# Makes bundled:human as FOLDER/run/model.onnx, from chess games that people have played. VAL is held out.
# To ship it, copy that file to engine/crazyengine/bundled/human.onnx. Set MINUTES for another time than 60 minutes.
set -euo pipefail
[ $# -ge 3 ] || { echo "Usage: $0 FOLDER VAL.pgn GAMES.pgn..." >&2; exit 2; }
out=$1
val=$2
shift 2

deepcrazyhouse convert "$val" -o "$out/data" --variant chess --split val --unique
deepcrazyhouse convert "$@" -o "$out/data" --variant chess --split train --unique
deepcrazyhouse train "$out/data" -o "$out/run" --minutes "${MINUTES:-60}" --set batch_steps=3000
