"""The commands that measure playing strength."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from DeepCrazyhouse.cli.command import (
    COUNT,
    DEVICE,
    ENGINE_OPTIONS,
    LAYOUT,
    PATH,
    RTPT,
    Result,
    command,
    plain,
    print_result,
)

_NODES = 100


def _interval(result: Result) -> str:
    return f"{result['elo']:+.0f} Elo (95%: {result['elo_low']:+.0f} to {result['elo_high']:+.0f})"


def format_match(result: Result) -> Iterator[str]:
    players = " against ".join(map(plain, result["players"]))
    if not result["games"]:
        yield f"{players}: no pair of games was finished."
        return
    yield (
        f"{players}: +{result['wins']} ={result['draws']} -{result['losses']}, "
        f"{_interval(result)} in {result['games']} games, {result['distinct_games']} of them distinct."
    )
    for forfeit in result["forfeits"]:
        yield f"  {plain(forfeit['player'])} forfeited game {forfeit['game']}: {forfeit['cause']}."
    if "sprt" in result:
        verdict = {"H1": "the upper Elo is accepted", "H0": "the lower Elo is accepted", None: "undecided"}
        yield f"SPRT: {verdict[result['sprt']['verdict']]} (log-likelihood ratio {result['sprt']['llr']:.2f})."


def _show_arena(result: Result) -> Iterator[str]:
    for match in result.get("matches", [result]):
        yield from format_match(match)
    for place, row in enumerate(result.get("ratings", []), 1):
        yield f"{place:>3}. {_interval(row):<34}{row['games']:>6} games  {plain(row['player'])}"


@command("arena run/model-int8.onnx uci:fairy-stockfish --tc 10+0.1", _show_arena)
@click.argument("players", nargs=-1, required=True)
@click.option("--games", type=COUNT, default=100, show_default=True, help="Of each match, rounded up to whole pairs.")
@click.option("--nodes", type=COUNT, help=f"For each move. Default: {_NODES}. 1 is a model's plain policy.")
@click.option("--nodes-b", type=COUNT, help="For the second player, if that differs.")
@click.option("--tc", metavar="CLOCK", help="Play by the clock: 10+0.1, 1:30+1, or 40/60 for 40 moves in 60 s.")
@click.option("--variant", help="Default: the models', else chess. all takes turns.")
@click.option("--chess960", is_flag=True, help="Start from random Chess960 positions.")
@click.option("--book", type=PATH, help="EPD, PGN or Polyglot openings. Default: draw them from the first model.")
@click.option("--opening-plies", type=click.IntRange(0, 200), help="Default: 8 drawn, or 16 of a book's lines.")
@click.option("--sprt", type=(float, float), metavar="ELO0 ELO1", help="Stop once one of the two is accepted.")
@click.option("--pgn", type=PATH, help="Append the games to this file, plain or compressed.")
@ENGINE_OPTIONS
@RTPT
@click.option("--seed", type=int, default=0, show_default=True, help="For the openings.")
@click.option("--workers", type=COUNT, help="Default: one for each core.")
@DEVICE
@LAYOUT
def arena(
    players: tuple[str, ...],
    nodes: int | None,
    nodes_b: int | None,
    tc: str | None,
    sprt: tuple[float, float] | None,
    options: dict[str, str],
    device: str | None,
    layout: str | None,
    **conditions: Any,
) -> Result:
    """Play a match, or with more than two players a round robin.

    A player is a model file or uci:COMMAND. A match's result is for the first player.
    """
    if tc and (nodes or nodes_b):
        raise click.UsageError("Give nodes or --tc, not both.")
    if options and not any(player.startswith("uci:") for player in players):
        raise click.UsageError("--option needs a uci: player.")

    from DeepCrazyhouse.arena.elo import Sprt
    from DeepCrazyhouse.arena.players import PlayerSpec
    from DeepCrazyhouse.arena.time_control import TimeControl
    from DeepCrazyhouse.arena.tournament import ArenaInterrupt, MatchSettings, run_arena
    from DeepCrazyhouse.nets.runtimes import Runtime

    runtime = Runtime(device or "auto")
    entrants = [
        PlayerSpec(
            name,
            None if tc else (nodes_b if i == 1 else None) or nodes or _NODES,
            options,
            runtime=runtime,
            layout=layout,
        )
        for i, name in enumerate(players)
    ]
    control, test = TimeControl.parse(tc) if tc else None, Sprt(*sprt) if sprt else None
    try:
        return run_arena(entrants, MatchSettings(time_control=control, sprt=test, **conditions))
    except ArenaInterrupt as interrupt:
        print_result(interrupt.result, _show_arena, as_json=click.get_current_context().params["as_json"])
        raise click.Abort from None


def _show_puzzles(result: Result) -> Iterator[str]:
    rows = [*((f"rated {low}+", row) for low, row in result["ratings"].items()), *result["themes"].items()]
    for name, row in [*rows, ("all", result)]:
        yield f"{plain(name):<22}{row['solved']:>7,} of {row['puzzles']:<7,}{row['accuracy']:>7.1%}"


@command("puzzles run lichess_db_puzzle.csv.zst --limit 1000", _show_puzzles)
@click.argument("model", type=PATH)
@click.argument("file", type=PATH)
@click.option("--nodes", type=COUNT, default=1600, show_default=True, help="For each move.")
@click.option("--limit", type=COUNT, help="Stop after this many puzzles.")
@click.option("--theme", help="Only puzzles with this theme, such as mateIn2.")
@LAYOUT
def puzzles(model: Path, file: Path, nodes: int, limit: int | None, theme: str | None, layout: str | None) -> Result:
    """Solve puzzles in the CSV format of Lichess, or an EPD suite with bm and am."""
    from DeepCrazyhouse.arena.puzzles import solve_puzzles

    return solve_puzzles(model, file, nodes, limit, theme, layout)
