"""What each choice of the default preset is worth: python benchmarks/choices.py DATA -o FOLDER [--minutes 1]

Each row undoes one choice and trains for the same time on one core. The rows run side by side, one on each core.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from crazyengine.cores import usable_cores
from measuring import run_command

ROWS = {
    "default": [],
    "default, another seed": ["seed=1"],
    "without exchanges, threats and pawn structure": ["layout=attacks"],
    "CrazyAra's planes": ["layout=crazyara"],
    "3x3 policy head": ["policy_head=conv"],
    "3x3 stem": ["model_type=resnet", "blocks=4", "channels=32", "policy_head=from_to"],
    "illegal moves in the softmax": ["mask_illegal_moves=false"],
    "NAG": ["optimizer_name=nag"],
    "CrazyAra's schedule": ["schedule=crazyara"],
    "no mirroring": ["mirror=false"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("-o", "--output", type=Path, required=True, help="Finished runs in it are not repeated.")
    parser.add_argument("--minutes", type=float, default=1)
    args = parser.parse_args()

    def train_row(name: str) -> str:
        folder = args.output / "_".join(ROWS[name] or ["default"])
        options = [f"--set={setting}" for setting in [*ROWS[name], "cpu_count=1"]]
        result = run_command("train", args.data, "-o", folder, "--minutes", args.minutes, *options)
        return f"{name:<50}{result['samples']:>10,}{100 * result['policy_acc']:>10.1f}{result['policy_loss']:>14.3f}"

    print(f"{'':<50}{'samples':>10}{'top-1, %':>10}{'policy loss':>14}")
    with ThreadPoolExecutor(usable_cores()) as pool:
        for line in pool.map(train_row, ROWS):
            print(line, flush=True)


if __name__ == "__main__":
    main()
