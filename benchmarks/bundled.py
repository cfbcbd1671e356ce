"""The bundled sparse networks and their search, on a clock. Each player has one thread unless it says otherwise.

python benchmarks/bundled.py rival [VARIANT...]         against Fairy-Stockfish at equal time
python benchmarks/bundled.py odds                       crazyhouse, where Fairy-Stockfish has ten times the clock
python benchmarks/bundled.py long                       crazyhouse, where both have ten times the clock
python benchmarks/bundled.py parts [SETTING...]         an SPRT of the search against itself without one of its parts
python benchmarks/bundled.py volatility [VARIANT...]    the search against itself with fixed constants
python benchmarks/bundled.py threads                    two threads against one
python benchmarks/bundled.py levels [VARIANT...]        steps of 400 in UCI_Elo
"""

import argparse
import itertools
import statistics
import sys
from pathlib import Path

import chess.engine

from crazyengine import Engine
from crazyengine.model_paths import BUNDLED_PREFIX, VARIANT_NAMES
from crazyengine.player.levels import style_of_level
from crazyengine.search.settings import settings_of_model
from DeepCrazyhouse.arena.elo import Sprt
from DeepCrazyhouse.arena.engines import ENGINE_PREFIX
from DeepCrazyhouse.arena.openings import sampled_openings
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.results import MatchResult
from DeepCrazyhouse.arena.time_control import TimeControl
from DeepCrazyhouse.arena.tournament import MatchSettings, run_match
from DeepCrazyhouse.cli.strength import format_match
from measuring import play_without_forfeits, show

CRAZYHOUSE = f"{BUNDLED_PREFIX}crazyhouse"
RIVALS_VARIANTS = [variant for variant in VARIANT_NAMES if variant != "atomic"]  # Version 11.1 lacks it.
CLOCK = "2+0.05"
LONG_CLOCK = "20+0.2"
TENFOLD_CLOCK = "20+0.5"
QUICK_CLOCK = "0.2+0.012"  # An SPRT needs hundreds of games.
PARTS = ("transpositions", "history_weight", "bias_weight", "lcb_margin")
LEVELS = (600, 1000, 1400, 1800, 2200)


def against_rival(args: argparse.Namespace, variant: str, games: int, *clocks: str) -> float:
    """Returns the lower end of the interval."""
    book = ["--book", args.book] if args.book and variant == "crazyhouse" else []
    nnue = ["--option", f"EvalFile={args.nnue}"] if args.nnue else []
    print(variant, *clocks, end=": ", flush=True)
    options = ["--games", args.games or games, *clocks, *book, *nnue]
    return play_without_forfeits(BUNDLED_PREFIX + variant, ENGINE_PREFIX + args.rival, *options).elo_low


def measure_rival(args: argparse.Namespace) -> None:
    for variant in args.names or RIVALS_VARIANTS:
        against_rival(args, variant, 200 if variant == "crazyhouse" else 100, "--tc", args.tc)


def measure_odds(args: argparse.Namespace) -> None:
    lowest = against_rival(args, "crazyhouse", 100, "--tc", CLOCK, "--tc-b", TENFOLD_CLOCK)
    show("at tenfold odds, lower end of the interval", lowest, at_least=0)


def measure_long(args: argparse.Namespace) -> None:
    lowest = against_rival(args, "crazyhouse", 60, "--tc", LONG_CLOCK)
    show(f"at {LONG_CLOCK}, lower end of the interval", lowest, at_least=0)


def play(title: str, first: PlayerSpec, second: PlayerSpec, settings: MatchSettings) -> MatchResult:
    result = run_match(first, second, settings)
    print(title, *format_match(result), sep="\n", flush=True)
    return result


def without(player: PlayerSpec, part: str) -> PlayerSpec:
    return player.with_settings(settings_of_model(player.network)._replace(**{part: 0.0}))


def measure_parts(args: argparse.Namespace) -> None:
    whole = PlayerSpec(CRAZYHOUSE, None)
    clock = TimeControl.parse(QUICK_CLOCK)
    settings = MatchSettings(games=args.games or 3000, time_control=clock, book=args.book, sprt=Sprt(0, 40))
    for part in args.names or PARTS:
        play(f"With {part} against without", whole, without(whole, part), settings)


def measure_volatility(args: argparse.Namespace) -> None:
    settings = MatchSettings(games=args.games or 100, time_control=TimeControl.parse(args.tc))
    for variant in args.names or VARIANT_NAMES:
        player = PlayerSpec(BUNDLED_PREFIX + variant, None)
        play(variant, player, without(player, "volatility_weight"), settings)


def measure_threads(args: argparse.Namespace) -> None:
    with Engine(CRAZYHOUSE) as engine:
        network = engine.prepare("crazyhouse", wait=True)

        def nodes(board: chess.Board, threads: int) -> int:
            # Changing the threads makes a new tree, whose memory the first search touches.
            engine.configure({"Threads": threads})
            results = [engine.analyse(board, chess.engine.Limit(time=0.3), game=object()) for _ in range(2)]
            return results[-1]["nps"]

        boards = sampled_openings(15, "crazyhouse", network, plies=20, seed=0)
        ratio = statistics.median(nodes(board, 2) / nodes(board, 1) for board in boards)
    show("two threads over one, nodes/s", ratio, at_least=1.7)

    command = f"uci:{sys.executable} -m crazyengine.uci"
    two, one = (PlayerSpec(command, None, options={"Threads": threads}) for threads in "21")
    clock = TimeControl.parse("1+0.03")
    settings = MatchSettings(args.games or 100, clock, variant="crazyhouse", book=args.book, workers=1)
    play("Two threads against one", two, one, settings)


def measure_levels(args: argparse.Namespace) -> None:
    for variant, (lower, higher) in itertools.product(args.names or VARIANT_NAMES, itertools.pairwise(LEVELS)):
        styles = [style_of_level(variant, elo) for elo in (higher, lower)]
        stronger, weaker = (PlayerSpec(BUNDLED_PREFIX + variant, style.nodes, style=style) for style in styles)
        # The calibration has other openings.
        result = run_match(stronger, weaker, MatchSettings(games=args.games or 200, seed=1))
        interval = f"{result['elo_low']:+.0f} to {result['elo_high']:+.0f}, {result['games']} games"
        show(f"{variant}: {higher} against {lower} ({interval})", result["elo"] or 0, at_least=250, at_most=550)


MEASUREMENTS = {
    "rival": measure_rival,
    "odds": measure_odds,
    "long": measure_long,
    "parts": measure_parts,
    "volatility": measure_volatility,
    "threads": measure_threads,
    "levels": measure_levels,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=MEASUREMENTS)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--games", type=int, help="for each match")
    parser.add_argument("--book", type=Path, help="for crazyhouse. Default: openings that are drawn from a policy.")
    parser.add_argument("--rival", default="fairy-stockfish", help="the command of another Fairy-Stockfish")
    parser.add_argument("--nnue", type=Path, help="that one's network, for the variant that it is named after")
    parser.add_argument("--tc", default=CLOCK, help="for rival and volatility")
    args = parser.parse_args()
    MEASUREMENTS[args.what](args)


if __name__ == "__main__":
    main()
