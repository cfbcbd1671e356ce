"""What search is worth, and the yardstick against Fairy-Stockfish: python benchmarks/strength.py MODEL [PART...]"""

import argparse
import shlex
import sys

from DeepCrazyhouse.cli.strength import format_match
from measuring import run_arena_command, run_command, show

OPPONENT = "uci:fairy-stockfish"
PARTS = ("policy", "clock", "int8", "yardstick", "puzzles")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="A model-int8.onnx, with its model.onnx beside it.")
    parser.add_argument("parts", nargs="*", help=f"Any of {', '.join(PARTS)}. Default: all but the last.")
    parser.add_argument("--book", help="The openings of the matches.")
    parser.add_argument("--puzzles", help="A CSV file of Lichess puzzles, which the part `puzzles` needs.")
    parser.add_argument(
        "--rival-nodes", type=int, nargs="+", default=[6000], help="The opponent's nodes in `yardstick`."
    )
    args = parser.parse_args()
    parts = args.parts or PARTS[:-1]
    book = ["--book", args.book] if args.book else []
    if "policy" in parts:
        result = run_arena_command(args.model, args.model, "--games", 200, "--nodes", 400, "--nodes-b", 1, *book)
        show("400 nodes against the plain policy, Elo", result["elo"], at_least=350)
    if "clock" in parts:
        engine = "uci:" + shlex.join([sys.executable, "-m", "crazyengine.uci", "--model", args.model])
        variant = run_command("info", args.model)["variant"]
        result = run_command("arena", engine, OPPONENT, "--games", 100, "--tc", "2+0.05", "--variant", variant, *book)
        print(*format_match(result), sep="\n")
        show("our forfeits at 2+0.05", sum(forfeit["player"] == engine for forfeit in result["forfeits"]), at_most=0)
    if "int8" in parts:
        float32_model = args.model.replace("-int8", "")
        result = run_arena_command(args.model, float32_model, "--games", 200, "--tc", "0.5+0.03", *book)
        show("int8 over float32 at equal time: the interval's low end, Elo", result["elo_low"], at_least=0)
    if "yardstick" in parts:
        for nodes in args.rival_nodes:
            print(f"800 nodes against {nodes}:")
            run_arena_command(args.model, OPPONENT, "--games", 100, "--nodes", 800, "--nodes-b", nodes, *book)
    if "puzzles" in parts:
        result = run_command("puzzles", args.model, args.puzzles, "--nodes", 1600)
        show(f"all {result['puzzles']} puzzles, % solved", 100 * result["accuracy"])
        for theme, target in (("mateIn1", 100), ("mateIn2", 90)):
            row = result["themes"][theme]
            show(f"{row['puzzles']} of the theme {theme}, % solved", 100 * row["accuracy"], at_least=target)


if __name__ == "__main__":
    main()
