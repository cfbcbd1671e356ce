"""The commands that go the whole way from games to an engine."""

import time
from collections.abc import Iterator
from pathlib import Path

import click

from DeepCrazyhouse.cli.command import command
from DeepCrazyhouse.cli.formatting import Result
from DeepCrazyhouse.cli.options import COUNT, MINUTES, PATH


def _format_learning(result: Result) -> Iterator[str]:
    from DeepCrazyhouse.arena.strength import describe_strength

    taught = f"{result['positions']:,} given positions and " if result["train"] else ""
    own_games = f"{result['rl']['games']:,} games of its own"
    yield f"Wrote {result['model']}. It learnt {result['variant']} from {taught}{own_games}."
    yield describe_strength(result["strength"])
    yield f"To play it: deepcrazyhouse play {result['quantized_model']}"
    yield f"In a GUI: deepcrazyhouse-uci --model {result['quantized_model']}"


@command("learn games.pgn -o mine --minutes 30", _format_learning)
@click.argument("games", nargs=-1)
@click.option("-o", "--output", type=PATH, required=True, metavar="DIR", help="The folder to work in.")
@click.option("--minutes", type=MINUTES, required=True, help="The time for all of it, counting earlier commands.")
@click.option("--variant", help="Default: the commonest in the games, or without games crazyhouse.")
def learn(games: tuple[str, ...], output: Path, minutes: float, variant: str | None) -> Result:
    """Make the strongest engine that the time allows: convert, train, go on by self-play, and play a match.

    GAMES are whatever `convert` reads, or one dataset. With few or none, self-play does the work.
    After Ctrl-C or a crash, the same command continues. With more --minutes it goes on longer.
    """
    began = time.monotonic()  # The import takes seconds, which count too.
    from DeepCrazyhouse.recipes.learn import job

    return job.learn(games, output, minutes, variant=variant, began=began)


@command("demo -o demo-output", _format_learning)
@click.option("-o", "--output", type=PATH, default="demo-output", show_default=True, help="The folder to work in.")
@click.option("--minutes", type=MINUTES, default=1.5, show_default=True, help="The time for all of it.")
@click.option("--steps", type=COUNT, help="Train on the games for this many steps.")
def demo(output: Path, minutes: float, steps: int | None) -> Result:
    """Run `learn` on 3,000 bundled, engine-made games of crazyhouse."""
    from DeepCrazyhouse.recipes.demo import bundled_games
    from DeepCrazyhouse.recipes.learn import job

    result = job.learn(bundled_games(), output, minutes, steps=steps)
    return {**(result["train"] or {}), **result}
