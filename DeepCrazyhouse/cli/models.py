"""The commands that train, measure and export models."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from DeepCrazyhouse.cli.command import command
from DeepCrazyhouse.cli.formatting import Result, format_fields, format_strength_hint, format_table, format_value
from DeepCrazyhouse.cli.options import (
    COUNT,
    MINUTES,
    PATH,
    SPLIT,
    config_option,
    device_option,
    init_option,
    layout_option,
    overrides_with_flags,
    rtpt_option,
    set_option,
)

_METRICS = ("policy_acc", "policy_loss", "value_loss", "value_acc_sign")


def _format_quantization(result: Result) -> Iterator[str]:
    yield f"Wrote {result['file']}: {result['speedup']:.2f} times the speed of float32 on one thread."
    heading = f"on {result['positions']:,} {result['split']} positions"
    yield f"{heading:<28}{'float32':>12}{'int8':>12}"
    for name in ("bytes", "positions_per_second", *_METRICS):
        float32_cell = format_value(result["float32"][name])
        int8_cell = format_value(result["int8"][name])
        yield f"{name:<28}{float32_cell:>12}{int8_cell:>12}"


def _format_groups(result: Result) -> Iterator[str]:
    """Return a table of the metrics for each variant, each game phase and the mates in one."""
    groups = {**result.get("variants", {}), **result["phases"], "mate in one": result.get("mate_in_one")}
    return format_table([{"": name, **metrics} for name, metrics in groups.items() if metrics])


def _format_evaluation(result: Result) -> Iterator[str]:
    overall = {name: value for name, value in result.items() if not isinstance(value, dict)}
    yield from format_fields(overall)
    yield from _format_groups(result)


def _format_training(result: Result) -> Iterator[str]:
    yield f"Trained {result['steps']:,} steps at {result['samples_per_second']:,.0f} samples/s."
    if result["best_step"] == 0:
        yield "Nothing beat the network that the run started from. More games or a lower max_lr may help."
    # Positions without moves give a policy loss of 0, which is no measurement.
    measured = [name for name in _METRICS if result["policy_loss"] or not name.startswith("policy")]
    metrics = ", ".join(f"{name} {result[name]:.4f}" for name in measured)
    if "model" in result:
        yield f"Wrote {result['model']}. On {result['positions']:,} {result['split']} positions: {metrics}."
        yield from _format_groups(result)
        yield from _format_quantization(result["quantized"])
        yield format_strength_hint(result["model"])
    else:
        yield f"Best validation: {metrics}."


@command("train data -o run --minutes 5 --set channels=48", _format_training)
@click.argument("data", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The run's folder.")
@config_option
@set_option
@click.option("--steps", type=COUNT, help="Train for this many batches.")
@click.option("--minutes", type=MINUTES, help="Train for this long. The export takes extra time.")
@click.option("--framework", type=click.Choice(["gluon", "pytorch"]), help="Default: Gluon on a CPU where it loads.")
@device_option
@init_option
@rtpt_option
@click.option("--layout", help="The input layout, such as crazyara. Default: the dataset's, else tactics.")
def train(data: Path, output: Path, config: str | None, init: Path | None, **flags: Any) -> Result:
    """Train a network, and write it as float32 and int8 ONNX.

    After Ctrl-C or a crash, the same command continues the run. Under torchrun, the processes share each batch.
    """
    overrides = overrides_with_flags(**flags)

    from DeepCrazyhouse.recipes.train import train_and_export
    from DeepCrazyhouse.training.presets import load_config

    settings = load_config(config, overrides)
    settings.export_dir = output
    result = train_and_export(data, settings, init)
    if not result:
        # Under torchrun only rank 0 has a result, and the other processes print nothing.
        raise click.exceptions.Exit
    return result


def _format_imitation(result: Result) -> Iterator[str]:
    yield (
        f"Of the moves that {format_value(result['player'])} played in {result['held_out_games']:,} held out of "
        f"{result['games']:,} {result['variant']} games, the model predicts {result['policy_acc']:.1%}. "
        f"Its start, {result['init']}, predicted {result['policy_acc_before']:.1%}."
    )
    guide = f"the rating, {result['rating']}" if result["rating"] else "the player's moves, since no game has a rating"
    yield (
        f"It plays at about level {result['level']} (±{result['level_margin']}, {result['level_games']} games), "
        f"as near as it gets to {guide}."
    )
    yield f"To play it: deepcrazyhouse play {result['quantized_model']}"
    yield f"In a GUI: deepcrazyhouse-uci --model {result['quantized_model']}"


@command("imitate my-games.pgn --player MyName -o me", _format_imitation)
@click.argument("games", nargs=-1, required=True)
@click.option("--player", required=True, metavar="NAME", help="As in the games' White and Black tags, in any case.")
@click.option("-o", "--output", type=PATH, required=True, metavar="DIR", help="The folder for the model and the games.")
@click.option("--init", type=PATH, metavar="MODEL", help="Start from this model. Default: a bundled one.")
@click.option("--minutes", type=MINUTES, default=5, show_default=True, help="Train for at most this long.")
@click.option("--variant", help="Default: that of --init, else the commonest in the games.")
@set_option
def imitate(games: tuple[str, ...], player: str, output: Path, **options: Any) -> Result:
    """Make a model that plays like one person, from that person's games.

    GAMES are any files that `convert` reads. After a stop, the same command continues.
    """
    from DeepCrazyhouse.recipes.imitation import job

    return job.imitate(games, player, output, **options)


@command("evaluate run/model-int8.onnx data --split test", _format_evaluation)
@click.argument("model", type=PATH)
@click.argument("data", type=PATH)
@click.option(
    "--split",
    type=click.Choice([*SPLIT.choices, "mate_in_one"]),
    help="The split to measure on. Default: the first of val, test and train that has games.",
)
@device_option
@layout_option
@click.option(
    "--phases", default="lichess", show_default=True, help="How game phases are defined: lichess or movecountK."
)
def evaluate(model: Path, data: Path, split: str | None, device: str | None, layout: str | None, phases: str) -> Result:
    """Measure how well a model predicts a dataset's moves and results."""
    from DeepCrazyhouse.runtimes import Runtime
    from DeepCrazyhouse.training.evaluation import evaluate_model

    runtime = Runtime(device or "auto")
    return evaluate_model(model, data, split, runtime=runtime, layout=layout, phase_definition=phases)


@command("export run -o net.onnx --batch-size 16")
@click.argument("source", type=PATH, metavar="RUN|MODEL")
@click.option("-o", "--output", type=PATH, required=True, help="The file to write.")
@click.option(
    "--format",
    type=click.Choice(["onnx", "mxnet", "crazyara"]),
    default="onnx",
    help="mxnet writes a symbol and a params file. crazyara writes ONNX files for its engine, named after -o.",
)
@click.option(
    "--batch-size",
    "batch_sizes",
    type=COUNT,
    multiple=True,
    help="Fix the batch size. Repeat it to get a file for each size.",
)
@click.option("--precision", type=click.Choice(["float32", "float16"]), default="float32", help="float16 is for GPUs.")
@layout_option
def export(source: Path, output: Path, **options: Any) -> Result:
    """Write a model file, checked against the trainer's outputs.

    A run gives its best weights so far, finished or not. An MXNet model is named by its .params file.
    """
    from DeepCrazyhouse.export.exporter import export_model

    return export_model(source, output, **options)


@command("quantize run/model.onnx data -o net-int8.onnx --exclude stem", _format_quantization)
@click.argument("model", type=PATH)
@click.argument("data", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The file to write.")
@click.option(
    "--format",
    type=click.Choice(["onnx", "mxnet"]),
    default="onnx",
    help="mxnet writes a symbol and a params file for MKLDNN.",
)
@layout_option
@click.option("--calibration", type=click.Choice(["minmax", "entropy"]), help="Default: minmax; for MXNet, entropy.")
@click.option("--exclude", multiple=True, metavar="LAYER", help="Keep a layer in float32, such as stem. Repeatable.")
@click.option(
    "--positions", type=COUNT, default=1024, show_default=True, help="The number of positions to calibrate on."
)
def quantize(model: Path, data: Path, output: Path, positions: int, **options: Any) -> Result:
    """Write an int8 model, and compare it with the float32 one."""
    from DeepCrazyhouse.export.quantize import quantize_model

    return quantize_model(model, data, output, calibration_positions=positions, **options)
