#!/usr/bin/env bash
# Makes the bundled crazyhouse network in FOLDER/rl, in roughly two hours on two cores. Run it again to continue.
# It needs Fairy-Stockfish, and the extra `pytorch`. To ship the result, copy its two models to engine/crazyengine/bundled.
set -euo pipefail
[ $# = 1 ] || { echo "Usage: $0 FOLDER" >&2; exit 2; }
out=$1
demo_games=$(dirname "$0")/../DeepCrazyhouse/recipes/demo/crazyhouse-engine-games.pgn.zst

training=(--set framework=pytorch)
! grep -qs avx512_bf16 /proc/cpuinfo || training+=(--set use_bf16=true)
# A few thousand results are soon learnt by heart, so the value learns mostly from evaluations.
training+=(--set val_loss_factor=1 --set wdl_loss_factor=0.05 --set q_value_ratio=0.7)

deepcrazyhouse teach uci:fairy-stockfish -o "$out/games" --variant crazyhouse --games 5000 \
    --nodes 2000 --multipv 3 --opening-plies 16 --seed 0 --option Hash=2
deepcrazyhouse convert "$demo_games" -o "$out/games" --split train
deepcrazyhouse train "$out/games" -o "$out/taught" --minutes 16 "${training[@]}" \
    --set blocks=5 --set channels=48 --set max_lr=0.01 --set shuffle_buffer=1000000
deepcrazyhouse rl -o "$out/rl" --init "$out/taught" --minutes 36 "${training[@]}" \
    --set games_per_generation=1200 --set uses_per_position=3 --set max_lr=0.003 \
    --set gate=off --set arena_games=0 --set anchor_games=0
