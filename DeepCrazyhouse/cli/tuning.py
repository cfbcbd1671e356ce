"""The commands that help to choose settings."""

from collections.abc import Iterator
from pathlib import Path

import click

from DeepCrazyhouse.cli.analysis import DATA, MOST
from DeepCrazyhouse.cli.command import (
    COUNT,
    DEVICE,
    INIT,
    MINUTES,
    PATH,
    PRESET,
    RTPT,
    SETTINGS,
    Result,
    command,
    plain,
    table,
    with_flags,
    with_length,
)

_PICTURE = click.option("-o", "--output", type=PATH, required=True, help="The picture to write: .png, .svg or .pdf.")


def _show_range(result: Result) -> Iterator[str]:
    rate = result["suggested_max_lr"]
    advice = f"Try max_lr={rate:.2g}." if rate else "That is at an end of the range, so widen it."
    yield f"The loss was lowest at a rate of {result['lowest_loss_at']:.2g}. {advice} Wrote {plain(result['plot'])}."


@command("lr-range data -o rates.png --set optimizer_name=adamw", _show_range)
@click.argument("data", type=PATH)
@_PICTURE
@click.option("--low", type=float, default=1e-4, show_default=True, help="The first rate.")
@click.option("--high", type=float, default=10.0, show_default=True, help="The last rate.")
@click.option("--steps", type=click.IntRange(min=10), default=300, show_default=True)
@PRESET
@SETTINGS
@INIT
@DEVICE
def lr_range(
    data: Path,
    output: Path,
    low: float,
    high: float,
    steps: int,
    config: str,
    overrides: tuple[str, ...],
    init: Path | None,
    device: str | None,
) -> Result:
    """Plot the loss while the learning rate rises, and suggest max_lr."""
    from DeepCrazyhouse.analysis.lr_range import run_lr_range_test
    from DeepCrazyhouse.analysis.plots import check_picture
    from DeepCrazyhouse.training.presets import load_config

    settings = load_config(config, with_flags(overrides, context=device))
    return run_lr_range_test(data, settings, init, low, high, steps, check_picture(output))


def _show_noise(result: Result) -> Iterator[str]:
    yield from table(result["snapshots"])
    size = result["suggested_batch_size"]
    advice = f"Batches of up to about {size:,} waste little" if size else "The scale needs more --batches to measure"
    yield f"{advice}. The run's have {result['batch_size']:,}. Wrote {plain(result['plot'])}."


@command("noise run -o noise.png", _show_noise)
@click.argument("folder", type=PATH, metavar="RUN")
@_PICTURE
@click.option("--batches", type=click.IntRange(min=2), default=32, show_default=True, help="For each snapshot.")
@MOST
@DATA
@DEVICE
def noise(folder: Path, output: Path, batches: int, most: int, data: Path | None, device: str | None) -> Result:
    """Plot the gradient noise scale over a run's snapshots, and suggest a batch size."""
    from DeepCrazyhouse.analysis.noise import plot_noise
    from DeepCrazyhouse.analysis.plots import check_picture
    from DeepCrazyhouse.analysis.runs import open_run

    run = open_run(folder)
    return plot_noise(run, run.dataset(data), most, batches, device or "auto", check_picture(output))


def _show_sweep(result: Result) -> Iterator[str]:
    left_out = ("value_acc_sign", "samples_per_second", "float32_positions_per_second")
    yield from table([{key: value for key, value in row.items() if key not in left_out} for row in result["trials"]])
    yield f"The most accurate is {plain(result['best'])}. Wrote {plain(result['csv'])} and {plain(result['plot'])}."


def _read_alphas(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[float]:
    return [click.FloatRange(0.01, 100)(word, option, context) for text in texts for word in text.split(",")]


@command("sweep data -o trials --over max_lr=0.005,0.015 --minutes 2", _show_sweep)
@click.argument("data", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The folder for the trials.")
@click.option("--over", "axes", multiple=True, metavar="KEY=A,B", help="The values of one setting. Repeatable.")
@click.option(
    "--alpha",
    "alphas",
    multiple=True,
    metavar="A,B",
    callback=_read_alphas,
    help="Depth against width: blocks times alpha, channels times sqrt(2 / alpha).",
)
@click.option("--steps", type=COUNT, help="For each trial.")
@click.option("--minutes", type=MINUTES, help="For each trial.")
@click.option("--retry", is_flag=True, help="Run the trials that failed again.")
@PRESET
@SETTINGS
@INIT
@DEVICE
@RTPT
def sweep(
    data: Path,
    output: Path,
    axes: tuple[str, ...],
    alphas: list[float],
    steps: int | None,
    minutes: float | None,
    retry: bool,
    config: str,
    overrides: tuple[str, ...],
    init: Path | None,
    device: str | None,
) -> Result:
    """Train once for each combination of settings, and plot accuracy against inference speed.

    A trial that fails is recorded and passed over. The same command, or one with more values, continues.
    """
    settings = with_length(overrides, steps, minutes, context=device)

    from DeepCrazyhouse.analysis.sweep import read_axes, run_sweep

    return run_sweep(data, output, config, settings, read_axes(axes), alphas, init, retry)
