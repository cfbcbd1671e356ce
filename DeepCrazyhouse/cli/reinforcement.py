"""The commands for learning by self-play."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from DeepCrazyhouse.cli.command import command
from DeepCrazyhouse.cli.formatting import Result, format_strength_hint
from DeepCrazyhouse.cli.options import (
    COUNT,
    MINUTES,
    PATH,
    device_option,
    layout_option,
    overrides_with_flags,
    ray_option,
    rtpt_option,
    set_option,
)


def _format_rl(result: Result) -> Iterator[str]:
    """Yield the last finished generation, and the totals of the run."""
    from DeepCrazyhouse.rl.record import Generation
    from DeepCrazyhouse.rl.reporting import describe_generation

    finished = result["history"][: result["generations"]]
    if finished:
        yield describe_generation(Generation(**finished[-1]))
    yield (
        f"{result['generations']} generation(s) played {result['games']:,} games in "
        f"{result['seconds'] / 60:.1f} minutes. {result['model']} is generation {result['best']}."
    )
    if finished and not result["best"]:
        yield "That is the network that the run started from, since no other has proved itself. A longer run may."
    if result["deleted_games"]:
        yield f"{result['deleted_games']:,} of the games were deleted, to keep within max_disk_gb."
    yield format_strength_hint(result["model"])


@command("rl -o rl-run --init run/model.onnx --minutes 45", _format_rl)
@click.option("-o", "--output", type=PATH, required=True, help="The run's folder.")
@click.option(
    "--init",
    type=PATH,
    metavar="MODEL",
    help="Start from this model. Default: random weights.",
)
@click.option("--variant", help="Default: the model's, else crazyhouse.")
@click.option("--generations", type=COUNT, help="End after this generation.")
@click.option("--minutes", type=MINUTES, help="End when the whole run has taken about this long.")
@click.option("--config", metavar="PRESET|FILE", help="The preset sparse or gpu, or a TOML file of settings.")
@set_option
@click.option("--learner", is_flag=True, help="Play no games, but wait for those of `selfplay` workers.")
@device_option
@ray_option
@click.option("--layout", help="The input layout. Default: the model's, else that of the network's kind.")
@rtpt_option
def rl(
    output: Path,
    init: Path | None,
    variant: str | None,
    generations: int | None,
    minutes: float | None,
    config: str | None,
    learner: bool,
    ray: str | None,
    **flags: Any,
) -> Result:
    """Improve a network by self-play: play, train, quantize, match and promote, again and again.

    A designed variant starts from the nearest bundled network, unless the settings shape a new one.
    A run that was never given --generations or --minutes goes on until it is stopped.
    After Ctrl-C or a crash, the same command continues it. Its settings hold until a command names other values.
    """
    if generations and minutes:
        raise click.UsageError("Give --generations or --minutes, not both.")
    if learner and ray:
        raise click.UsageError("A learner plays no games, so it has no use for --ray.")

    from DeepCrazyhouse.rl.config import RLConfig
    from DeepCrazyhouse.rl.loop import run_rl
    from DeepCrazyhouse.training.presets import read_settings

    overrides = overrides_with_flags(**flags)
    if config == "sparse":
        # The file of that name is for `train`. Here, a sparse network brings its own defaults.
        config = None
        overrides = ["model_type=sparse", *overrides]
    given: dict[str, Any] = read_settings(config, overrides, kind=RLConfig) | {"export_dir": output}
    if generations or minutes:
        # A length on the command line replaces both kinds of length in the settings.
        given |= {"generations": generations, "minutes": minutes}
    return run_rl(RLConfig(**given), init, variant, plays=not learner, ray=ray)


@command("selfplay run/model-int8.onnx -o games --games 1000")
@click.argument("source", type=PATH, metavar="RUN|MODEL")
@click.option("-o", "--output", type=PATH, help="The dataset to make or add to, for a MODEL.")
@click.option("--games", type=COUNT, help="End after this many games.")
@click.option("--minutes", type=MINUTES, help="Start no game after this long. On Ray, drop unfinished ones soon after.")
@set_option
@device_option
@ray_option
@layout_option
@rtpt_option
def selfplay(
    source: Path,
    output: Path | None,
    games: int | None,
    minutes: float | None,
    overrides: tuple[str, ...],
    device: str | None,
    ray: str | None,
    layout: str | None,
) -> Result:
    """Play games with a model into a dataset, or as a worker for a RUN of `rl`.

    A worker follows the run's best network and settings. Any number of workers may join or die at any time.
    """
    from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
    from DeepCrazyhouse.rl.to_dataset import make_games
    from DeepCrazyhouse.rl.worker import work_for_run
    from DeepCrazyhouse.training.presets import read_settings

    settings = read_settings(None, overrides_with_flags(overrides, device=device))
    if output:
        return make_games(source, output, SelfPlayConfig(**settings), games, minutes, ray, layout)
    return work_for_run(source, settings, games, minutes, ray)
