"""The argument types and options that several commands share, and flags that stand for settings."""

from collections.abc import Sequence
from pathlib import Path

import click
from click.core import ParameterSource

PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)
MINUTES = click.FloatRange(0, min_open=True)
SPLIT = click.Choice(["train", "val", "test"])


def _parse_engine_options(_context: click.Context, _parameter: click.Parameter, texts: Sequence[str]) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise click.UsageError("--option is written NAME=VALUE.")
    return dict(text.split("=", 1) for text in texts)


def _show_progress_in_title(context: click.Context, _parameter: click.Parameter, initials: str | None) -> None:
    if initials:
        from DeepCrazyhouse.progress import process_title

        context.with_resource(process_title(initials))


def _none_unless_named(context: click.Context, _parameter: click.Parameter, preset: str) -> str | None:
    """Return the preset only if the user has named it, since its values would overrule those of a continued run."""
    return None if context.get_parameter_source("config") is ParameterSource.DEFAULT else preset


config_option = click.option(
    "--config",
    default="default",
    callback=_none_unless_named,
    metavar="PRESET|FILE",
    help="A preset (default, sparse, finetune, gpu, crazyara, demo or rl) or a TOML file.",
)
set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change one setting. Repeatable."
)
init_option = click.option("--init", type=PATH, metavar="MODEL", help="Start from this model's network and weights.")
device_option = click.option(
    "--device", metavar="NAME", help="cpu, cuda, cuda:N or mps. Default: a CUDA GPU, else the CPU."
)
layout_option = click.option("--layout", help="The input layout of a model whose name and shapes leave it in doubt.")
ray_option = click.option(
    "--ray", metavar="ADDRESS", help="Work on a Ray cluster: HOST:PORT, auto, or local to start one."
)
uci_option = click.option(
    "--option",
    "options",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_parse_engine_options,
    help="Set a UCI option of the outside engines. Repeatable.",
)
rtpt_option = click.option(
    "--rtpt",
    metavar="INITIALS",
    expose_value=False,
    callback=_show_progress_in_title,
    help="Show progress in the process's title.",
)
workers_option = click.option("--workers", type=COUNT, help="The number of workers. Default: one for each core.")
data_option = click.option("--data", type=PATH, help="The games to try networks on. Default: the run's.")
max_snapshots_option = click.option(
    "--most",
    "max_snapshots",
    type=click.IntRange(min=2),
    default=12,
    show_default=True,
    help="Use this many evenly spaced snapshots, and the best.",
)


def overrides_with_flags(
    overrides: Sequence[str], steps: int | None = None, minutes: float | None = None, **flags: object
) -> list[str]:
    """Return the overrides of `--set`, and after them, so that they take precedence, the given flags as KEY=VALUE."""
    if steps and minutes:
        raise click.UsageError("Give --steps or --minutes, not both.")
    flags["context"] = flags.pop("device")
    flags |= {"total_it": steps, "minutes": minutes}
    return [*overrides, *(f"{key}={value}" for key, value in flags.items() if value)]
