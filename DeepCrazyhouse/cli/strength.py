"""The commands that measure playing strength."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from DeepCrazyhouse.cli.command import command, print_result, wants_json
from DeepCrazyhouse.cli.formatting import Result, format_value
from DeepCrazyhouse.cli.options import (
    COUNT,
    MINUTES,
    PATH,
    device_option,
    layout_option,
    rtpt_option,
    uci_option,
    workers_option,
)

_DEFAULT_NODES = 100
_SPRT_VERDICTS = {"H1": "the upper Elo is accepted", "H0": "the lower Elo is accepted", None: "undecided"}


def _format_elo(result: Result) -> str:
    return f"{result['elo']:+.0f} Elo (95%: {result['elo_low']:+.0f} to {result['elo_high']:+.0f})"


def format_match(result: Result) -> Iterator[str]:
    """Yield the score and the Elo of a match, its forfeits, and the verdict of its SPRT."""
    players = " against ".join(format_value(name) for name in result["players"])
    if not result["games"]:
        yield f"{players}: no pair of games was finished."
        return
    yield (
        f"{players}: +{result['wins']} ={result['draws']} -{result['losses']}, "
        f"{_format_elo(result)} in {result['games']} games, {result['distinct_games']} of them distinct."
    )
    for forfeit in result["forfeits"]:
        yield f"  {format_value(forfeit['player'])} forfeited game {forfeit['game']}: {forfeit['cause']}."
    if "sprt" in result:
        sprt = result["sprt"]
        yield f"SPRT: {_SPRT_VERDICTS[sprt['verdict']]} (log-likelihood ratio {sprt['llr']:.2f})."


def _format_arena(result: Result) -> Iterator[str]:
    """Yield the lines of a single match, or those of a round robin's matches and ratings."""
    for match in result.get("matches", [result]):
        yield from format_match(match)
    for place, rating in enumerate(result.get("ratings", []), start=1):
        yield f"{place:>3}. {_format_elo(rating):<34}{rating['games']:>6} games  {format_value(rating['player'])}"


@command("arena run/model-int8.onnx uci:fairy-stockfish --tc 10+0.1", _format_arena)
@click.argument("players", nargs=-1, required=True)
@click.option(
    "--games", type=COUNT, default=100, show_default=True, help="Games for each match, rounded up to whole pairs."
)
@click.option(
    "--nodes", type=COUNT, help=f"Nodes for each move. Default: {_DEFAULT_NODES}. 1 plays a model's plain policy."
)
@click.option("--nodes-b", type=COUNT, help="Nodes for the second player. Default: as for the others.")
@click.option("--tc", metavar="CLOCK", help="Play by the clock: 10+0.1, 1:30+1, or 40/60 for 40 moves in 60 s.")
@click.option("--tc-b", metavar="CLOCK", help="Time odds: the clock of the second player. Default: as for the others.")
@click.option("--variant", help="Default: the models' variant, else chess. With all, the variants take turns.")
@click.option("--chess960", is_flag=True, help="Start from random Chess960 positions.")
@click.option("--book", type=PATH, help="EPD, PGN or Polyglot openings. Default: draw them from the first model.")
@click.option(
    "--opening-plies", type=click.IntRange(0, 200), help="Half-moves in each opening. Default: 8, or 16 from a book."
)
@click.option(
    "--sprt",
    type=(float, float),
    metavar="ELO0 ELO1",
    help="Stop once a sequential test accepts one of the two Elo differences.",
)
@click.option("--pgn", type=PATH, help="Append the games to this file, plain or compressed.")
@uci_option
@rtpt_option
@click.option("--seed", type=int, default=0, show_default=True, help="The seed of the openings.")
@workers_option
@device_option
@layout_option
def arena(
    players: tuple[str, ...],
    nodes: int | None,
    nodes_b: int | None,
    tc: str | None,
    tc_b: str | None,
    sprt: tuple[float, float] | None,
    options: dict[str, str],
    device: str | None,
    layout: str | None,
    **match_options: Any,
) -> Result:
    """Play a match, or with more than two players a round robin.

    A player is a model file or uci:COMMAND. A match's result is for the first player.
    """
    if tc and (nodes or nodes_b):
        raise click.UsageError("Give nodes or --tc, not both.")
    if tc_b and not tc:
        raise click.UsageError("--tc-b needs --tc, the clock of the other players.")
    if options and not any(player.startswith("uci:") for player in players):
        raise click.UsageError("--option needs a uci: player.")

    from DeepCrazyhouse.arena.elo import Sprt
    from DeepCrazyhouse.arena.players import PlayerSpec
    from DeepCrazyhouse.arena.time_control import TimeControl
    from DeepCrazyhouse.arena.tournament import ArenaInterrupt, MatchSettings, run_arena
    from DeepCrazyhouse.runtimes import Runtime

    runtime = Runtime(device or "auto")
    usual_nodes = None if tc else nodes or _DEFAULT_NODES
    specs = []
    for number, name in enumerate(players, start=1):
        player_nodes = nodes_b if nodes_b and number == 2 else usual_nodes
        own_clock = TimeControl.parse(tc_b) if tc_b and number == 2 else None
        specs.append(
            PlayerSpec(name, player_nodes, options=options, time_control=own_clock, runtime=runtime, layout=layout)
        )
    settings = MatchSettings(
        time_control=TimeControl.parse(tc) if tc else None,
        sprt=Sprt(*sprt) if sprt else None,
        **match_options,
    )
    try:
        return run_arena(specs, settings)
    except ArenaInterrupt as interrupt:
        print_result(interrupt.result, _format_arena, as_json=wants_json())
        raise click.Abort from None


def _format_tuning(result: Result) -> Iterator[str]:
    yield f"After {result['games']:,} games of tuning:"
    for name, value in result["constants"].items():
        yield f"  {name:<20}{value:>8.3f}, was {result['constants_before'][name]:.3f}"
    yield from format_match(result["match"])
    if result["confirmed"]:
        yield "The match confirms a gain."
    elif result["match"]["elo_high"] < 0:
        yield "The new constants are worse. More minutes may find better ones."
    else:
        yield "The match shows no clear gain. More minutes may."
    if not result["output"]:
        yield "With -o FILE, a model is written, which gets new constants once a match has confirmed them."
    elif result["confirmed"]:
        yield f"Wrote {result['output']} with the new constants."
    else:
        yield f"Wrote {result['output']} without these constants."


@command("tune run/model-int8.onnx --minutes 30 -o tuned.onnx", _format_tuning)
@click.argument("model", type=PATH)
@click.option("--minutes", type=MINUTES, default=30, show_default=True, help="In all. The match takes the last fifth.")
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write the model, with confirmed constants.")
@click.option("--nodes", type=COUNT, help="Nodes for each move. Default: 2,000 for a sparse network, else 100.")
@click.option("--variant", help="Default: the model's.")
@click.option("--book", type=PATH, help="EPD, PGN or Polyglot openings. Default: draw them from the model.")
@click.option("--seed", type=int, default=0, show_default=True, help="The seed of the openings and the trials.")
@workers_option
@layout_option
def tune(
    model: Path, minutes: float, output: Path | None, nodes: int | None, layout: str | None, **match_options: Any
) -> Result:
    """Tune a model's search constants by games, and confirm them by a match.

    The same command continues after a stop, and with more minutes it tunes on.
    """
    from DeepCrazyhouse.arena.tournament import MatchSettings
    from DeepCrazyhouse.arena.tuning import tune_model

    return tune_model(model, minutes, output, MatchSettings(**match_options), nodes=nodes, layout=layout)


def _format_puzzle_score(name: str, score: Result) -> str:
    return f"{format_value(name):<22}{score['solved']:>7,} of {score['puzzles']:<7,}{score['accuracy']:>7.1%}"


def _format_puzzles(result: Result) -> Iterator[str]:
    for lowest_rating, score in result["ratings"].items():
        yield _format_puzzle_score(f"rated {lowest_rating}+", score)
    for theme, score in result["themes"].items():
        yield _format_puzzle_score(theme, score)
    yield _format_puzzle_score("all", result)


@command("puzzles run lichess_db_puzzle.csv.zst --limit 1000", _format_puzzles)
@click.argument("model", type=PATH)
@click.argument("file", type=PATH)
@click.option("--nodes", type=COUNT, default=1600, show_default=True, help="Nodes for each move.")
@click.option("--limit", type=COUNT, help="Stop after this many puzzles.")
@click.option("--theme", help="Only puzzles with this theme, such as mateIn2.")
@layout_option
def puzzles(model: Path, file: Path, **options: Any) -> Result:
    """Solve puzzles in the CSV format of Lichess, or an EPD suite with bm and am."""
    from DeepCrazyhouse.arena.puzzles import solve_puzzles

    return solve_puzzles(model, file, **options)
