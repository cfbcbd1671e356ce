"""A loop of your own around update_network: python scripts/own_rl_loop.py MODEL.onnx FOLDER"""

import argparse
import json
import multiprocessing
import subprocess
import sys
from pathlib import Path
from typing import Any

from DeepCrazyhouse import TrainConfig, update_network


def deepcrazyhouse(*arguments: object) -> Any:
    """Run a command, and return its JSON result."""
    command = [sys.executable, "-m", "DeepCrazyhouse", *map(str, arguments), "--json"]
    return json.loads(subprocess.check_output(command))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--games", type=int, default=400)
    args = parser.parse_args()

    context = multiprocessing.get_context("spawn")
    best = args.model
    k_steps = 0
    for index in range(args.rounds):
        games = args.folder / f"games-{index}"
        contenders = args.folder / f"contender-{index}"
        deepcrazyhouse("selfplay", best, "-o", games, "--games", args.games)

        # Training runs in a child process, because a framework never gives its memory back.
        queue = context.SimpleQueue()
        folders = {"planes_train_dir": games, "planes_val_dir": games}
        config = TrainConfig(nb_training_epochs=2, k_steps_initial=k_steps)
        arguments = {
            "queue": queue,
            "nn_update_idx": index,
            "symbol_filename": best,
            "params_filename": None,
            "convert_to_onnx": True,
            "main_config": folders,
            "train_config": config,
            "model_contender_dir": contenders,
        }
        child = context.Process(target=update_network, kwargs=arguments)
        child.start()
        child.join()  # A child that dies puts nothing on the queue, so reading the queue first could wait forever.
        if child.exitcode:
            sys.exit("Training failed.")
        k_steps = queue.get()
        contender = max(contenders.glob(f"model-*-{index:04d}.onnx"), key=lambda path: path.stat().st_mtime)

        match = deepcrazyhouse("arena", contender, best, "--games", max(args.games // 4, 2), "--nodes", 16)
        if match["wins"] >= match["losses"]:
            best = contender
        print(f"Round {index}: +{match['wins']} ={match['draws']} -{match['losses']}. The best is {best}.")


if __name__ == "__main__":
    main()
