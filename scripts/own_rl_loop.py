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
    return json.loads(subprocess.check_output([sys.executable, "-m", "DeepCrazyhouse", *map(str, arguments), "--json"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--games", type=int, default=400)
    args = parser.parse_args()
    context, best, k_steps = multiprocessing.get_context("spawn"), args.model, 0
    for index in range(args.rounds):
        games, contenders = args.folder / f"games-{index}", args.folder / f"contender-{index}"
        deepcrazyhouse("selfplay", best, "-o", games, "--games", args.games)

        queue, folders = context.SimpleQueue(), {"planes_train_dir": games, "planes_val_dir": games}
        config = TrainConfig(nb_training_epochs=2, k_steps_initial=k_steps)
        child = context.Process(
            target=update_network, args=(queue, index, best, None, True, folders, config, contenders)
        )
        child.start()
        child.join()  # before the queue is read, on which a child that dies puts nothing
        if child.exitcode:
            sys.exit("Training failed.")
        k_steps = queue.get()
        contender = max(contenders.glob(f"model-*-{index:04d}.onnx"), key=lambda path: path.stat().st_mtime)

        match = deepcrazyhouse("arena", contender, best, "--games", max(args.games // 4, 2), "--nodes", 16)
        best = contender if match["wins"] >= match["losses"] else best
        print(f"Round {index}: +{match['wins']} ={match['draws']} -{match['losses']}. The best is {best}.")


if __name__ == "__main__":
    main()
