"""The default preset beside CrazyAra's recipe at equal time, and int8 beside float32.

    python benchmarks/learning.py DATA -o FOLDER [--minutes 5]

The baseline is the `crazyara` preset on a ResNet of the default's size, with its batch size and a tuned rate.
"""

import argparse
from pathlib import Path

from measuring import run_command, show

BASELINE = ["model_type=resnet", "blocks=4", "channels=32", "batch_size=256", "max_lr=0.35"]
RESNET = ["model_type=resnet", "blocks=4", "channels=64", "layout=crazyara"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("-o", "--output", type=Path, required=True, help="Finished runs in it are not repeated.")
    parser.add_argument("--minutes", type=float, default=5)
    args = parser.parse_args()
    runs = [
        ("default", "default", [], args.minutes, 48, 1.5),
        ("crazyara", "crazyara", BASELINE, args.minutes, None, None),
        ("resnet-4x64", "default", RESNET, args.minutes / 5, None, 1.8),
    ]
    for name, preset, settings, minutes, top1_target, speedup_target in runs:
        options = ["--config", preset, "--minutes", minutes, *(f"--set={setting}" for setting in settings)]
        result = run_command("train", args.data, "-o", args.output / name, *options)
        whole, int8 = result["quantized"]["float32"], result["quantized"]["int8"]
        show(f"{name}: samples seen in {minutes:g} minutes", result["samples"])
        show(f"{name}: top-1, %", 100 * result["policy_acc"], top1_target)
        show(f"{name}: float32, positions/s", whole["positions_per_second"])
        show(f"{name}: int8 over float32", result["quantized"]["speedup"], speedup_target)
        lost = 100 * (whole["policy_acc"] - int8["policy_acc"])
        show(f"{name}: points of top-1 lost in int8", lost, at_most=0.5 if speedup_target else None)


if __name__ == "__main__":
    main()
