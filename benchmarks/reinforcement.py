"""What a finished run of `rl` has gained over its start: python benchmarks/reinforcement.py RUN [--from-random]"""

import argparse
import shlex
import sys
from pathlib import Path

from matplotlib.figure import Figure

from DeepCrazyhouse.rl.record import RL_FILE, RLRecord, model_path
from DeepCrazyhouse.storage import read_record
from measuring import run_arena_command, show

RANDOM_MOVER = "uci:" + shlex.join([sys.executable, str(Path(__file__).with_name("random_mover.py"))])


def plot(record: RLRecord, file: Path) -> None:
    """Draw Elo against time, for the generations that played the anchor."""
    minutes = 0.0
    times = [0.0]
    chained = [0.0]
    anchored = [0.0]
    low = [0.0]
    high = [0.0]
    for generation in record.done:
        minutes += sum(generation.seconds.values()) / 60
        if generation.anchor:
            times.append(minutes)
            chained.append(generation.chained_elo)
            anchored.append(generation.anchor.elo)
            low.append(generation.anchor.elo_low)
            high.append(generation.anchor.elo_high)
    figure = Figure((7, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.plot(times, anchored, marker=".", label="against the anchor, with its 95% interval")
    axes.fill_between(times, low, high, alpha=0.2)
    axes.plot(times, chained, linestyle="--", label="chained along the promotions")
    axes.set(xlabel="Minutes", ylabel="Elo")
    axes.legend()
    figure.savefig(file, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--from-random", action="store_true", help="Use the targets for a run that had no --init.")
    parser.add_argument("--rival-nodes", type=int, default=200, help="Nodes for each move of Fairy-Stockfish.")
    parser.add_argument("--plot", type=Path, help="Write the Elo curve to this image.")
    args = parser.parse_args()
    record = read_record(args.run / RL_FILE, RLRecord)
    first = model_path(args.run, 0, "int8")
    best = args.run / "model-int8.onnx"
    show(f"{len(record.done)} generations, minutes", record.seconds / 60)
    if args.plot:
        plot(record, args.plot)
    # The starting network draws the openings, so that they do not suit the new one.
    result = run_arena_command(first, best, "--games", 200 if args.from_random else 400, "--nodes", 100)
    show("over the start at 100 nodes, Elo", -result["elo"], at_least=300 if args.from_random else 200)
    if args.from_random:
        result = run_arena_command(RANDOM_MOVER, best, "--games", 200, "--nodes", 1, "--opening-plies", 4)
        # The result is the random mover's, so its losses are our wins.
        points = result["losses"] + result["draws"] / 2
        show("plain policy against a random mover, %", 100 * points / 200, at_least=95)
        return
    for model in (first, best):
        options = ["--games", 200, "--nodes", 100, "--nodes-b", args.rival_nodes]
        run_arena_command(model, "uci:fairy-stockfish", *options)


if __name__ == "__main__":
    main()
