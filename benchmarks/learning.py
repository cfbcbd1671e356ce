"""How fast the default preset learns: python benchmarks/learning.py DATA -o FOLDER [PART...]

top1: its accuracy after --minutes, and int8 beside float32.
race: CrazyAra's recipe for ten minutes, on a ResNet of the default's cost and with the best of some rates, against
      the default preset for two.
"""

import argparse
from pathlib import Path
from typing import Any

from measuring import run_command, show

PARTS = ("top1", "race")
BASELINE = [
    "--config=crazyara",
    "--set=model_type=resnet",
    "--set=blocks=2",
    "--set=channels=32",
    "--set=batch_size=256",
]
RATES = "0.07,0.2,0.5"
TUNING_MINUTES = 0.75
TARGETS = {("crazyhouse", 5): 50, ("chess", 20): 43}  # top-1 in percent, by variant and minutes


def train(data: str, folder: Path, minutes: float, *options: str) -> dict[str, Any]:
    result = run_command("train", data, "-o", folder, "--minutes", minutes, *options)
    flops = run_command("info", result["model"])["flops"] / result["samples"]
    show(f"{folder.name}: samples in {minutes:g} minutes, at {flops / 1e6:.1f} MFLOP each", result["samples"])
    return result


def top1(data: str, output: Path, minutes: float) -> None:
    result = train(data, output / "default", minutes)
    variant = run_command("info", data)["variant"]
    show("top-1, %", 100 * result["policy_acc"], at_least=TARGETS.get((variant, int(minutes))))
    float32 = result["quantized"]["float32"]
    int8 = result["quantized"]["int8"]
    show("float32, positions/s", float32["positions_per_second"])
    show("int8 over float32", result["quantized"]["speedup"], at_least=1.5)
    show("points of top-1 lost in int8", 100 * (float32["policy_acc"] - int8["policy_acc"]), at_most=0.5)


def race(data: str, output: Path) -> None:
    tuning = ["--over", f"max_lr={RATES}", "--minutes", TUNING_MINUTES]
    trials = run_command("sweep", data, "-o", output / "rates", *BASELINE, *tuning)["trials"]
    rate = min(trials, key=lambda trial: trial.get("policy_loss", float("inf")))["max_lr"]
    baseline = train(data, output / "crazyara", 10, *BASELINE, f"--set=max_lr={rate}")
    theirs = 100 * baseline["policy_acc"]
    show(f"crazyara at the rate {rate}: top-1, %", theirs)
    default = train(data, output / "short", 2)
    show("default: top-1, %", 100 * default["policy_acc"], at_least=round(theirs, 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("parts", nargs="*", help="top1 or race. Default: both.")
    parser.add_argument("-o", "--output", type=Path, required=True, help="Finished runs in it are not repeated.")
    parser.add_argument("--minutes", type=float, default=5)
    args = parser.parse_intermixed_args()
    if "top1" in (args.parts or PARTS):
        top1(args.data, args.output, args.minutes)
    if "race" in (args.parts or PARTS):
        race(args.data, args.output)


if __name__ == "__main__":
    main()
