"""The commands that label games by a stronger player."""

from pathlib import Path
from typing import Any

import click

from DeepCrazyhouse.cli.command import COUNT, DEVICE, ENGINE_OPTIONS, LAYOUT, PATH, RTPT, Result, command

_OUTPUT = click.option("-o", "--output", type=PATH, required=True, help="The dataset to write.")


@command("distill big/model.onnx data -o data-distilled")
@click.argument("model", type=PATH)
@click.argument("data", type=PATH)
@_OUTPUT
@click.option("--plot", type=PATH, help="For the histograms of its errors. Default: errors.png in the output.")
@DEVICE
@LAYOUT
@RTPT
def distill(model: Path, data: Path, output: Path, plot: Path | None, device: str | None, layout: str | None) -> Result:
    """Copy a dataset with a network's policy and value as its labels. The same command continues."""
    from DeepCrazyhouse.nets.runtimes import Runtime
    from DeepCrazyhouse.teachers import distillation

    return distillation.distill(model, data, output, plot, Runtime(device or "auto"), layout)


@command("teach uci:fairy-stockfish -o data --games 3000 --nodes 5000")
@click.argument("engine", metavar="uci:COMMAND")
@click.argument("data", type=PATH, required=False)
@_OUTPUT
@click.option("--games", type=COUNT, help="Without DATA: how many to make.")
@click.option("--variant", help="Of those games. Default: chess.")
@click.option("--nodes", type=COUNT, help="For each position. Default: 3000.")
@click.option("--multipv", type=COUNT, help="The moves that share the policy. Default: 4.")
@click.option("--temperature", type=float, help="So many centipawns less make a move e times less likely. Default: 80.")
@click.option("--opening-plies", type=int, help="Half-moves that are drawn from the policy. Default: 10.")
@click.option("--seed", type=int, help="For the openings, to repeat them. Default: random.")
@click.option("--workers", type=COUNT, help="Engines at once. Default: one for each core.")
@ENGINE_OPTIONS
@RTPT
def teach(
    data: Path | None, output: Path, games: int | None, variant: str | None, workers: int | None, **given: Any
) -> Result:
    """Let a UCI engine make games, or relabel those of DATA, with its scores and a soft policy.

    The same command continues.
    """
    if bool(data) == bool(games) or (data and variant):
        raise click.UsageError("Give either DATA to relabel, or --games and --variant for new games.")

    from crazyengine.cores import usable_cores
    from crazyengine.rules.variants import variant_name
    from DeepCrazyhouse.data.store.dataset import Dataset
    from DeepCrazyhouse.teachers.labels import Teacher
    from DeepCrazyhouse.teachers.uci_teacher import make_games, relabel_games

    dataset, settings = (
        Dataset(data) if data else None,
        {key: value for key, value in given.items() if value is not None},
    )
    teacher = Teacher(**settings, variant=dataset.variant if dataset else variant_name(variant or "chess"))
    if dataset:
        return relabel_games(teacher, dataset, output, workers or usable_cores())
    return make_games(teacher, output, games or 0, workers or usable_cores())
