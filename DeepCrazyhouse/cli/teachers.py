"""The commands that label games with the evaluations of a stronger player."""

from pathlib import Path
from typing import Any

import click

from DeepCrazyhouse.cli.command import command
from DeepCrazyhouse.cli.formatting import Result
from DeepCrazyhouse.cli.options import COUNT, PATH, device_option, layout_option, rtpt_option, uci_option

_output_option = click.option("-o", "--output", type=PATH, required=True, help="The dataset to write.")


@command("distill big/model.onnx data -o data-distilled")
@click.argument("model", type=PATH)
@click.argument("data", type=PATH)
@_output_option
@click.option("--plot", type=PATH, help="The picture of the model's errors. Default: errors.png in the output.")
@device_option
@layout_option
@rtpt_option
def distill(model: Path, data: Path, output: Path, plot: Path | None, device: str | None, layout: str | None) -> Result:
    """Copy a dataset with a network's policy and value as its labels.

    After Ctrl-C or a crash, the same command continues.
    """
    from DeepCrazyhouse.runtimes import Runtime
    from DeepCrazyhouse.teachers import distillation

    return distillation.distill(model, data, output, plot, Runtime(device or "auto"), layout)


@command("teach uci:fairy-stockfish -o data --games 3000 --nodes 5000")
@click.argument("engine", metavar="uci:COMMAND")
@click.argument("data", type=PATH, required=False)
@_output_option
@click.option("--games", type=COUNT, help="The number of new games to make, if there is no DATA.")
@click.option("--variant", help="The variant of the new games. Default: chess.")
@click.option("--nodes", type=COUNT, help="Nodes for each position. Default: 3000.")
@click.option("--multipv", type=COUNT, help="The number of moves that share the policy. Default: 4.")
@click.option(
    "--temperature", type=float, help="A move that is this many centipawns worse is e times less likely. Default: 80."
)
@click.option("--opening-plies", type=int, help="Half-moves that are drawn from the policy. Default: 10.")
@click.option("--seed", type=int, help="The seed of the openings. Default: random.")
@click.option("--workers", type=COUNT, help="The number of engines that run at once. Default: one for each core.")
@uci_option
@rtpt_option
def teach(
    data: Path | None, output: Path, games: int | None, variant: str | None, workers: int | None, **teacher_options: Any
) -> Result:
    """Let a UCI engine make games, or relabel those of DATA, with its scores and a soft policy.

    After Ctrl-C or a crash, the same command continues.
    """
    relabels_data = data and not games and not variant
    makes_games = games and not data
    if not (relabels_data or makes_games):
        raise click.UsageError("Give either DATA to relabel, or --games and --variant for new games.")

    from crazyengine.cores import usable_cores
    from crazyengine.rules.lookup import variant_name
    from DeepCrazyhouse.data.store.dataset import Dataset
    from DeepCrazyhouse.teachers.labels import Teacher
    from DeepCrazyhouse.teachers.uci_teacher import make_games, relabel_games

    # An option that was left out takes the default of its setting.
    settings = {key: value for key, value in teacher_options.items() if value is not None}
    workers = workers or usable_cores()
    if data:
        dataset = Dataset(data)
        teacher = Teacher(**settings, variant=dataset.variant)
        return relabel_games(teacher, dataset, output, workers=workers)
    assert games is not None
    teacher = Teacher(**settings, variant=variant_name(variant or "chess"))
    return make_games(teacher, output, games=games, workers=workers)
