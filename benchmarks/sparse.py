"""The sparse network against its targets.

python benchmarks/sparse.py speed RUN DATA     search and training on one core, beside the convolutional network
python benchmarks/sparse.py learn RUN          60 minutes from nothing, with the run's memory and overhead
python benchmarks/sparse.py strength RUN       the matches of that run's network
python benchmarks/sparse.py variants FOLDER    10 minutes in each of the other variants
python benchmarks/sparse.py endings MODEL PGN  how many drawn endings of these chess games the model takes for better
"""

import argparse
import itertools
import statistics
import tempfile
from pathlib import Path

import chess.engine
import chess.pgn

from crazyengine import Engine
from crazyengine.evaluation.loading import open_network
from crazyengine.model_paths import BUNDLED, INT8_FILE, MODEL_FILE
from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.arena.openings import sampled_openings
from DeepCrazyhouse.rl.record import model_path, read_rl_record
from measuring import play_without_forfeits, run_arena_command, run_command, show, use_one_core
from search import search_speed

ROUNDS = 9
CLOCK = "2+0.05"
NODES = 400
ENDINGS = 60
ENDING_PIECES = 8


def measure_speed(args: argparse.Namespace) -> None:
    use_one_core()
    sparse = open_network(args.run / INT8_FILE, threads=1)
    bundled = open_network(BUNDLED / INT8_FILE, threads=1)
    # These are about the sizes of the two networks' searches in a game at the clock above.
    speeds = []
    for board in sampled_openings(ROUNDS, "crazyhouse", bundled, plies=30, seed=0):
        ours = search_speed(sparse, [Game(board)], leaves=16, simulations=20_000).simulations_per_second
        theirs = search_speed(bundled, [Game(board)], leaves=16, simulations=1000).simulations_per_second
        speeds.append((ours, theirs))
    show("search, sparse int8, nodes/s", statistics.median(ours for ours, _ in speeds))
    show("search, bundled int8, nodes/s", statistics.median(theirs for _, theirs in speeds))
    show("search, median ratio", statistics.median(ours / theirs for ours, theirs in speeds), at_least=15)

    rates = {}
    for preset in ("sparse", "default"):
        with tempfile.TemporaryDirectory() as scratch:
            options = ["--config", preset, "--minutes", 0.3, "--set=cpu_count=1", "--set=export_weights=false"]
            rates[preset] = run_command("train", args.data, "-o", scratch, *options)["samples_per_second"]
        show(f"training, preset {preset}, samples/s", rates[preset])
    show("training, ratio", rates["sparse"] / rates["default"], at_least=25)


def learn(args: argparse.Namespace) -> None:
    result = run_command("rl", "-o", args.run, "--variant=crazyhouse", "--config=sparse", "--minutes", args.minutes)
    show("games", result["games"])
    show("positions", result["positions"])
    show("peak memory, MB", result["megabytes"], at_most=1500)
    generations = read_rl_record(args.run).done
    learning = sum(each.seconds["selfplay"] for each in generations)
    learning -= sum(each.during_selfplay.get(kind, 0) for each in generations for kind in ("store", "checkpoint"))
    show(
        "neither playing nor training, % of the time",
        100 - 100 * learning / result["seconds"],
        at_most=10,
    )


def generation_at(run: Path, minutes: float) -> Path:
    """The int8 model of the first generation that was finished after so many minutes."""
    generations = read_rl_record(run).done
    ends = itertools.accumulate(generation.total_seconds / 60 for generation in generations)
    number, end = next((each.number, end) for each, end in zip(generations, ends, strict=True) if end >= minutes)
    print(f"Generation {number} was finished after {end:.1f} minutes.")
    return model_path(run, number, "int8")


def measure_strength(args: argparse.Namespace) -> None:
    best = args.run / INT8_FILE
    book = ["--book", args.book] if args.book else []
    halfway = generation_at(args.run, read_rl_record(args.run).seconds / 120)
    result = run_arena_command(best, halfway, "--games", 400, "--nodes", NODES, *book)
    show("the end against halfway, lower end of the interval", result["elo_low"], at_least=0)
    result = run_arena_command(best, args.run / MODEL_FILE, "--games", 400, "--nodes", NODES, *book)
    show("int8 against float32, upper end of the interval", result["elo_high"], at_least=0)
    for rival, target in {BUNDLED / INT8_FILE: 200, "uci:fairy-stockfish": 250}.items():
        elo = play_without_forfeits(best, rival, "--games", 200, "--tc", CLOCK, *book)
        show(f"against {rival} at {CLOCK}, Elo", elo.elo, at_least=target)


def measure_variants(args: argparse.Namespace) -> None:
    for variant in sorted(VARIANTS.keys() - {"crazyhouse"}):
        run = args.folder / variant
        run_command("rl", "-o", run, "--variant", variant, "--config=sparse", "--minutes", args.minutes)
        result = run_arena_command(run / INT8_FILE, generation_at(run, 1), "--games", 200, "--nodes", 100)
        show(f"{variant}: the end against the first minute, Elo", result["elo"], at_least=300)


def measure_endings(args: argparse.Namespace) -> None:
    """Score the last position of each drawn game that has few pieces left, and that the rules have not ended."""
    with args.games.open() as file:
        games = iter(lambda: chess.pgn.read_game(file), None)
        drawn = (game.end().board() for game in games if game.headers["Result"] == "1/2-1/2")
        endings = (board for board in drawn if board.occupied.bit_count() <= ENDING_PIECES and not board.is_game_over())
        boards = [chess.Board(board.fen()) for board in itertools.islice(endings, ENDINGS)]
    with Engine(args.model) as engine:
        scores = [engine.analyse(board, chess.engine.Limit(nodes=10_000))["score"].white() for board in boards]
    show(
        f"of {len(boards)} drawn endings, a pawn or more",
        sum(abs(each.score(mate_score=1000)) >= 100 for each in scores),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("speed")
    command.set_defaults(measure=measure_speed)
    command.add_argument("run", type=Path)
    command.add_argument("data", type=Path)
    command = commands.add_parser("learn")
    command.set_defaults(measure=learn)
    command.add_argument("run", type=Path)
    command.add_argument("--minutes", type=float, default=60)
    command = commands.add_parser("strength")
    command.set_defaults(measure=measure_strength)
    command.add_argument("run", type=Path)
    command.add_argument("--book", type=Path, help="Default: openings that are drawn from the network's policy.")
    command = commands.add_parser("variants")
    command.set_defaults(measure=measure_variants)
    command.add_argument("folder", type=Path)
    command.add_argument("--minutes", type=float, default=10)
    command = commands.add_parser("endings")
    command.set_defaults(measure=measure_endings)
    command.add_argument("model", type=Path)
    command.add_argument("games", type=Path)
    args = parser.parse_args()
    args.measure(args)


if __name__ == "__main__":
    main()
