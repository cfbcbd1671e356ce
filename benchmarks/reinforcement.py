"""What a finished run of `rl` has gained over its start: python benchmarks/reinforcement.py RUN [--from-random]"""

import argparse
import shlex
import sys
from pathlib import Path

from matplotlib.figure import Figure

from DeepCrazyhouse.rl.record import RL_FILE, RLRecord, model_path
from DeepCrazyhouse.storage import read_record
from measuring import play_out, show

RANDOM_MOVER = "uci:" + shlex.join([sys.executable, str(Path(__file__).with_name("random_mover.py"))])


def plot(record: RLRecord, file: Path) -> None:
    figure, minutes, points = Figure((7, 3.6), layout="constrained"), 0.0, [(0.0, 0.0, 0.0, 0.0, 0.0)]
    for g in record.done:
        minutes += sum(g.seconds.values()) / 60
        if g.anchor:
            points.append((minutes, g.chained_elo, g.anchor.elo, g.anchor.elo_low, g.anchor.elo_high))
    times, chained, anchored, low, high = zip(*points, strict=True)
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
    parser.add_argument("--from-random", action="store_true", help="the targets for a run without --init")
    parser.add_argument("--rival-nodes", type=int, default=200, help="of Fairy-Stockfish")
    parser.add_argument("--plot", type=Path, help="write the Elo curve to this image")
    args = parser.parse_args()
    record = read_record(args.run / RL_FILE, RLRecord)
    first, best = model_path(args.run, 0, "int8"), args.run / "model-int8.onnx"
    show(f"{len(record.done)} generations, minutes", record.seconds / 60)
    if args.plot:
        plot(record, args.plot)
    # The starting network draws the openings, so that they do not suit the new one.
    result = play_out(first, best, "--games", 200 if args.from_random else 400, "--nodes", 100)
    show("over the start at 100 nodes, Elo", -result["elo"], 300 if args.from_random else 200)
    if args.from_random:
        result = play_out(RANDOM_MOVER, best, "--games", 200, "--nodes", 1, "--opening-plies", 4)
        show("plain policy against a random mover, %", 100 * (result["losses"] + result["draws"] / 2) / 200, 95)
        return
    for model in (first, best):
        options = ["--games", 200, "--nodes", 100, "--nodes-b", args.rival_nodes]
        play_out(model, "uci:fairy-stockfish", *options)


if __name__ == "__main__":
    main()
