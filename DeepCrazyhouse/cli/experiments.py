"""The commands that help to choose settings."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from DeepCrazyhouse.cli.command import command
from DeepCrazyhouse.cli.formatting import Result, format_table, format_value
from DeepCrazyhouse.cli.options import (
    COUNT,
    MINUTES,
    PATH,
    config_option,
    data_option,
    device_option,
    init_option,
    max_snapshots_option,
    overrides_with_flags,
    rtpt_option,
    set_option,
)

_picture_option = click.option(
    "-o", "--output", type=PATH, required=True, help="The picture to write: .png, .svg or .pdf."
)


def _format_lr_range(result: Result) -> Iterator[str]:
    rate = result["suggested_max_lr"]
    advice = f"Try max_lr={rate:.2g}." if rate else "That is at an end of the range, so widen it."
    plot = format_value(result["plot"])
    yield f"The loss was lowest at a rate of {result['lowest_loss_at']:.2g}. {advice} Wrote {plot}."


@command("lr-range data -o rates.png --set optimizer_name=adamw", _format_lr_range)
@click.argument("data", type=PATH)
@_picture_option
@click.option("--low", type=float, default=1e-4, show_default=True, help="The first learning rate.")
@click.option("--high", type=float, default=10.0, show_default=True, help="The last learning rate.")
@click.option(
    "--steps", type=click.IntRange(min=10), default=300, show_default=True, help="Steps from --low to --high."
)
@config_option
@set_option
@init_option
@device_option
def lr_range(
    data: Path, output: Path, config: str | None, overrides: tuple[str, ...], device: str | None, **options: Any
) -> Result:
    """Plot the loss while the learning rate rises, and suggest max_lr."""
    from DeepCrazyhouse.analysis.lr_range import run_lr_range_test
    from DeepCrazyhouse.analysis.plots import check_picture
    from DeepCrazyhouse.training.presets import load_config

    settings = load_config(config, overrides_with_flags(overrides, device=device))
    return run_lr_range_test(data, settings, picture=check_picture(output), **options)


def _format_noise(result: Result) -> Iterator[str]:
    yield from format_table(result["snapshots"])
    size = result["suggested_batch_size"]
    advice = f"Batches of up to about {size:,} waste little" if size else "The scale needs more --batches to measure"
    yield f"{advice}. The run's have {result['batch_size']:,}. Wrote {format_value(result['plot'])}."


@command("noise run -o noise.png", _format_noise)
@click.argument("folder", type=PATH, metavar="RUN")
@_picture_option
@click.option(
    "--batches", type=click.IntRange(min=2), default=32, show_default=True, help="Batches to measure for each snapshot."
)
@max_snapshots_option
@data_option
@device_option
def noise(
    folder: Path, output: Path, batches: int, max_snapshots: int, data: Path | None, device: str | None
) -> Result:
    """Plot the gradient noise scale over a run's snapshots, and suggest a batch size."""
    from DeepCrazyhouse.analysis.noise import plot_noise
    from DeepCrazyhouse.analysis.plots import check_picture
    from DeepCrazyhouse.analysis.runs import open_run

    run = open_run(folder)
    return plot_noise(run, run.dataset(data), max_snapshots, batches, device or "auto", check_picture(output))


def _format_sweep(result: Result) -> Iterator[str]:
    hidden_columns = ("value_acc_sign", "samples_per_second", "float32_positions_per_second")
    rows = [{key: value for key, value in trial.items() if key not in hidden_columns} for trial in result["trials"]]
    yield from format_table(rows)
    files = f"{format_value(result['csv'])} and {format_value(result['plot'])}"
    if result["means"]:
        yield "The means over the seeds, and their standard deviations:"
        yield from format_table(result["means"])
    if result["ranked_by"] == "elo":
        yield f"Elo is the lead over level {result['level']} of the bundled network, at equal time."
    best = "strongest" if result["ranked_by"] == "elo" else "most accurate"
    yield f"The {best} is {format_value(result['best'])}. Wrote {files}."


def _parse_alphas(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[float]:
    """Return the numbers of all --alpha options. Each may hold several, separated by commas."""
    alpha_range = click.FloatRange(0.01, 100)
    words = [word for text in texts for word in text.split(",")]
    return [alpha_range(word, option, context) for word in words]


@command("sweep data -o trials --over max_lr=0.005,0.015 --minutes 2", _format_sweep)
@click.argument("data", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The folder for the trials.")
@click.option("--over", "axes", multiple=True, metavar="KEY=A,B", help="The values of one setting. Repeatable.")
@click.option(
    "--alpha",
    "alphas",
    multiple=True,
    metavar="A,B",
    callback=_parse_alphas,
    help="Depth against width: blocks times alpha, channels times sqrt(2 / alpha).",
)
@click.option("--steps", type=COUNT, help="Train each trial for this many batches.")
@click.option("--minutes", type=MINUTES, help="Train each trial for this long.")
@click.option("--games", type=COUNT, help="Rank the trials by a match of this many games each, and not by accuracy.")
@click.option("--seeds", type=COUNT, help="Train each combination with this many seeds, and average over them.")
@click.option("--retry", is_flag=True, help="Run the failed trials again.")
@config_option
@set_option
@init_option
@device_option
@rtpt_option
def sweep(
    data: Path,
    output: Path,
    axes: tuple[str, ...],
    alphas: list[float],
    games: int | None,
    seeds: int | None,
    retry: bool,
    config: str | None,
    init: Path | None,
    **flags: Any,
) -> Result:
    """Train once for each combination of settings, and plot accuracy against inference speed.

    A trial that fails is recorded and passed over. The same command, or one with more values, continues.
    """
    overrides = overrides_with_flags(**flags)

    from DeepCrazyhouse.analysis.sweep import read_axes, run_sweep

    return run_sweep(data, output, config, overrides, read_axes(axes), alphas, init, retry, seeds=seeds, games=games)
