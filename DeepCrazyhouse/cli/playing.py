"""The commands for enjoying a network: playing it, and having it comment on games."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from DeepCrazyhouse.cli.command import Verbatim, command, print_result, wants_json
from DeepCrazyhouse.cli.formatting import Result, format_table
from DeepCrazyhouse.cli.options import COUNT, PATH, layout_option, uci_option

_PLAYERS_SHOWN = 10


def _format_annotation(result: Result) -> Iterator[str]:
    yield f"Wrote {result['output']}: {result['games']:,} game(s) with {result['moves']:,} moves."
    if result["skipped"]:
        yield f"{result['skipped']:,} more could not be annotated, and were copied as they are."
    if result["puzzles"] is not None:
        yield f"Wrote {result['puzzles']:,} puzzle(s)."
    busiest = sorted(result["players"].items(), key=lambda player: -player[1]["moves"])[:_PLAYERS_SHOWN]
    yield from format_table([{"": name, **counts} for name, counts in busiest])


@command("annotate my-games.pgn -o annotated.pgn", _format_annotation)
@click.argument("games")
@click.option("-o", "--output", type=PATH, required=True, metavar="FILE", help="The PGN file to write.")
@click.option("--puzzles", type=PATH, metavar="FILE", help="Also write the games' puzzles to this CSV file.")
@click.option("--model", metavar="MODEL|uci:COMMAND", help="Default: the bundled network for each game's variant.")
@click.option(
    "--nodes",
    type=COUNT,
    help="For each position, on average. Default: 50,000, or 400 for a convolutional network, "
    "and fewer in a game of over 30 moves.",
)
@click.option("--variant", help="That of games which do not show theirs. Default: chess, or a designed model's.")
@click.option("--syzygy", metavar="DIR", help="Syzygy tables, which then judge the endings that they cover.")
@uci_option
@layout_option
def annotate(games: str, output: Path, **flags: Any) -> Result:
    """Add evaluations to games, mark their mistakes and give the better lines.

    The games' own tags, comments, marks and variations stay. After an interruption, the same command continues.
    """
    from DeepCrazyhouse.review import annotation

    return annotation.annotate(games, output, **flags)


def _format_address(result: Result) -> Iterator[str]:
    yield Verbatim(f"The page is at {result['url']}")
    yield Verbatim(f"Your games are kept in {result['games']}")
    yield "Ctrl-C ends the server."


@command("play run", _format_address)
@click.argument("model", type=PATH, required=False, metavar="[MODEL|RUN]")
@click.option("--port", type=click.IntRange(0, 65535), help="Default: 8642, or any free port if that is taken.")
@click.option("--games", type=PATH, metavar="DIR", help="Where your games are kept. Default: in your data folder.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@layout_option
def play(model: Path | None, port: int | None, games: Path | None, no_browser: bool, layout: str | None) -> Result:
    """Play and analyse in the browser, by default with the bundled networks.

    With a run of `rl`, each of its generations can be the opponent, also while it is running.
    """
    from DeepCrazyhouse.web import server
    from DeepCrazyhouse.web.library import Library
    from DeepCrazyhouse.web.opponents import Opponents
    from DeepCrazyhouse.web.routes import Routes

    library = Library(games)
    opponents = Opponents(model.expanduser() if model else None, layout)
    with server.listen(port) as listener, contextlib.suppress(KeyboardInterrupt):
        places = {"url": server.address_of(listener), "games": str(library.folder)}
        print_result(places, _format_address, as_json=wants_json())
        server.serve(Routes(opponents, library), listener, opens_browser=not no_browser)
    raise click.exceptions.Exit
