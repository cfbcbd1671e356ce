"""The commands that make and judge models."""

from collections.abc import Iterator
from pathlib import Path

import click

from DeepCrazyhouse.cli.command import (
    COUNT,
    DEVICE,
    INIT,
    LAYOUT,
    MINUTES,
    PATH,
    PRESET,
    RTPT,
    SETTINGS,
    SPLIT,
    Result,
    command,
    outline,
    plain,
    table,
    with_length,
)
from DeepCrazyhouse.cli.reinforcement import show_rl
from DeepCrazyhouse.cli.strength import format_match

_FIGURES = ("policy_acc", "policy_loss", "value_loss", "value_acc_sign")


def _show_quantization(result: Result) -> Iterator[str]:
    yield f"Wrote {result['file']}: {result['speedup']:.2f} times the speed of float32 on one thread."
    basis = f"on {result['positions']:,} {result['split']} positions"
    yield f"{basis:<28}{'float32':>12}{'int8':>12}"
    for name in ("bytes", "positions_per_second", *_FIGURES):
        yield f"{name:<28}{plain(result['float32'][name]):>12}{plain(result['int8'][name]):>12}"


def _show_groups(result: Result) -> Iterator[str]:
    groups = {**result.get("variants", {}), **result["phases"], "mate in one": result.get("mate_in_one")}
    return table([{"": name, **figures} for name, figures in groups.items() if figures])


def _show_evaluation(result: Result) -> Iterator[str]:
    yield from outline({name: value for name, value in result.items() if not isinstance(value, dict)})
    yield from _show_groups(result)


def _show_training(result: Result) -> Iterator[str]:
    yield f"Trained {result['steps']:,} steps at {result['samples_per_second']:,.0f} samples/s."
    figures = ", ".join(f"{name} {result[name]:.4f}" for name in _FIGURES)
    if "model" in result:
        yield f"Wrote {result['model']}. On {result['positions']:,} {result['split']} positions: {figures}."
        yield from _show_groups(result)
        yield from _show_quantization(result["quantized"])
    else:
        yield f"Best validation: {figures}."


def _show_demo(result: Result) -> Iterator[str]:
    yield from _show_training(result)
    yield from show_rl(result["rl"])
    yield "The trained network against the same one before training:"
    yield from format_match(result["match"])
    yield f"To play it in a GUI: deepcrazyhouse-uci --model {result['quantized']['file']}"


@command("demo -o demo-output", _show_demo)
@click.option("-o", "--output", type=PATH, default="demo-output", show_default=True, help="The folder to work in.")
@click.option("--steps", type=COUNT, help="Train for this many steps, not for the usual time.")
def demo(output: Path, steps: int | None) -> Result:
    """Convert, train, quantize, self-play and play a match, starting from bundled engine-made games."""
    from DeepCrazyhouse.demo import run_demo

    return run_demo(output, steps)


@command("train data -o run --minutes 5 --set channels=48", _show_training)
@click.argument("data", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The run's folder.")
@PRESET
@SETTINGS
@click.option("--steps", type=COUNT, help="Train for this many batches.")
@click.option("--minutes", type=MINUTES, help="Train for this long. Export comes on top.")
@click.option("--framework", type=click.Choice(["gluon", "pytorch"]), help="Default: Gluon on a CPU where it loads.")
@DEVICE
@INIT
@RTPT
@click.option("--layout", help="The input layout, such as crazyara. Default: the dataset's, else tactics.")
def train(
    data: Path,
    output: Path,
    config: str,
    overrides: tuple[str, ...],
    steps: int | None,
    minutes: float | None,
    framework: str | None,
    device: str | None,
    init: Path | None,
    layout: str | None,
) -> Result:
    """Train a network, and write it as float32 and int8 ONNX.

    After Ctrl-C or a crash, the same command continues the run. Under torchrun, the processes share each batch.
    """
    given = with_length(overrides, steps, minutes, framework=framework, context=device, layout=layout)

    from DeepCrazyhouse.pipeline import train_and_export
    from DeepCrazyhouse.training.presets import load_config

    settings = load_config(config, given)
    settings.export_dir = output
    return train_and_export(data, settings, init) or click.get_current_context().exit()


@command("evaluate run/model-int8.onnx data --split test", _show_evaluation)
@click.argument("model", type=PATH)
@click.argument("data", type=PATH)
@click.option(
    "--split",
    type=click.Choice([*SPLIT.choices, "mate_in_one"]),
    help="Default: the first of val, test and train that has games.",
)
@DEVICE
@LAYOUT
@click.option("--phases", default="lichess", show_default=True, help="Their definition: lichess or movecountK.")
def evaluate(model: Path, data: Path, split: str | None, device: str | None, layout: str | None, phases: str) -> Result:
    """Measure how well a model predicts a dataset's moves and results."""
    from DeepCrazyhouse.nets.runtimes import Runtime
    from DeepCrazyhouse.training.evaluation import evaluate_model

    return evaluate_model(model, data, split, runtime=Runtime(device or "auto"), layout=layout, phase_definition=phases)


@command("export run -o net.onnx --batch-size 16")
@click.argument("source", type=PATH, metavar="RUN|MODEL")
@click.option("-o", "--output", type=PATH, required=True, help="The file to write.")
@click.option(
    "--format",
    type=click.Choice(["onnx", "mxnet", "crazyara"]),
    default="onnx",
    help="mxnet: a symbol and params pair. crazyara: for its engine, named after -o.",
)
@click.option(
    "--batch-size", "batch_sizes", type=COUNT, multiple=True, help="Fix the batch size. Several give a file each."
)
@click.option("--precision", type=click.Choice(["float32", "float16"]), default="float32", help="float16 is for GPUs.")
@LAYOUT
def export(
    source: Path, output: Path, batch_sizes: tuple[int, ...], format: str, precision: str, layout: str | None
) -> Result:
    """Write a model file, checked against the trainer's outputs.

    A run gives its best weights so far, finished or not. An MXNet model is named by its .params file.
    """
    from DeepCrazyhouse.export.exporter import export_model

    return export_model(source, output, batch_sizes, format, precision, layout)


@command("quantize run/model.onnx data -o net-int8.onnx --exclude stem", _show_quantization)
@click.argument("model", type=PATH)
@click.argument("data", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The file to write.")
@click.option(
    "--format", type=click.Choice(["onnx", "mxnet"]), default="onnx", help="mxnet: an MKLDNN symbol and params."
)
@LAYOUT
@click.option("--calibration", type=click.Choice(["minmax", "entropy"]), help="Default: minmax; for MXNet, entropy.")
@click.option("--exclude", multiple=True, metavar="LAYER", help="Keep a layer in float32, such as stem. Repeatable.")
@click.option("--positions", type=COUNT, default=1024, show_default=True, help="How many to calibrate on.")
def quantize(
    model: Path,
    data: Path,
    output: Path,
    calibration: str | None,
    exclude: tuple[str, ...],
    positions: int,
    format: str,
    layout: str | None,
) -> Result:
    """Write an int8 model, and compare it with the float32 one."""
    from DeepCrazyhouse.export.quantize import quantize_model

    return quantize_model(model, data, output, calibration, exclude, positions, format=format, layout=layout)
