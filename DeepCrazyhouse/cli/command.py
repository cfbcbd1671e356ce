"""What every command shares: --json, --quiet, an example, and the way results are printed."""

import functools
import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from DeepCrazyhouse.cli.wrapping import WIDTH, wrap

Result = Mapping[str, Any]


def _read_options(_: click.Context, __: click.Parameter, texts: Sequence[str]) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise click.UsageError("--option is written NAME=VALUE.")
    return dict(text.split("=", 1) for text in texts)


def _title_process(context: click.Context, _: click.Parameter, initials: str | None) -> None:
    if initials:
        from DeepCrazyhouse.progress import process_title

        context.with_resource(process_title(initials))


PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)
MINUTES = click.FloatRange(0, min_open=True)
SETTINGS = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change one setting. Repeatable."
)
DEVICE = click.option("--device", metavar="NAME", help="cpu, cuda, cuda:N or mps. Default: a CUDA GPU, else the CPU.")
LAYOUT = click.option("--layout", help="The input layout of a model whose name and shapes leave it in doubt.")
RAY = click.option("--ray", metavar="ADDRESS", help="Work on a Ray cluster: HOST:PORT, auto, or local to start one.")
PRESET = click.option(
    "--config", default="default", metavar="PRESET|FILE", help="default, gpu, crazyara, demo, rl or a TOML file."
)
INIT = click.option("--init", type=PATH, metavar="MODEL", help="Start from this model's network and weights.")
ENGINE_OPTIONS = click.option(
    "--option",
    "options",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_read_options,
    help="For outside engines. Repeatable.",
)
RTPT = click.option(
    "--rtpt",
    metavar="INITIALS",
    expose_value=False,
    callback=_title_process,
    help="Show progress in the process's title.",
)
SPLIT = click.Choice(["train", "val", "test"])


def with_flags(overrides: Sequence[str], **flags: object) -> list[str]:
    """KEY=VALUE settings, followed by the options that stand for one."""
    return [*overrides, *(f"{key}={value}" for key, value in flags.items() if value)]


def with_length(overrides: Sequence[str], steps: int | None, minutes: float | None, **flags: object) -> list[str]:
    if steps and minutes:
        raise click.UsageError("Give --steps or --minutes, not both.")
    return with_flags(overrides, total_it=steps, minutes=minutes, **flags)


def plain(value: Any) -> str:
    """A value for a terminal. Text from users' files loses its control characters."""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    if isinstance(value, list | tuple):
        return ", ".join(map(plain, value))
    return "".join(c if c.isprintable() else "?" for c in str(value))


def table(rows: Sequence[Result]) -> Iterator[str]:
    """Columns that do not fit the width go into a further table below, which repeats the first column."""
    columns = []
    for name in dict.fromkeys(name for row in rows for name in row):
        cells = [name, *("" if row.get(name) is None else plain(row[name]) for row in rows)]
        width = max(map(len, cells))
        columns.append([cell.ljust(width) for cell in cells])
    lines = columns[0] if columns else []
    for column in columns[1:]:
        if len(f"{lines[0]}  {column[0]}") > WIDTH and lines is not columns[0]:
            yield from (line.rstrip() for line in [*lines, ""])
            lines = columns[0]
        lines = [f"{line}  {cell}" for line, cell in zip(lines, column, strict=True)]
    yield from (line.rstrip() for line in lines)


def outline(result: Result, indent: str = "") -> Iterator[str]:
    for key, value in result.items():
        entries = value if isinstance(value, list) else [value]
        if value and all(isinstance(entry, Mapping) for entry in entries):
            yield f"{indent}{key}:"
            for entry in entries:
                yield from outline(entry, indent + "  ")
        elif value not in (None, {}, []):
            yield f"{indent}{key}: {plain(value)}"


class Verbatim(str):
    """Output that a program will read, so that it must not be wrapped."""


def write_output(text: str | bytes) -> None:
    try:
        click.echo(text)
    except OSError as error:
        # By itself, a full disk's error names no file.
        raise OSError(error.errno, error.strerror, "standard output") from None


def print_result(result: Result, show: Callable[[Result], Iterator[str]], as_json: bool) -> None:
    if as_json:
        write_output(json.dumps(result))
        return
    for line in show(result):
        write_output(line if isinstance(line, Verbatim) else wrap(line))


def command(
    example: str, show: Callable[[Result], Iterator[str]] = outline
) -> Callable[[Callable[..., Result]], click.Command]:
    """Make a command of a function that returns its result, which `show` turns into lines for people."""

    def decorate(function: Callable[..., Result]) -> click.Command:
        @functools.wraps(function)
        def run(as_json: bool, quiet: bool, **arguments: Any) -> None:
            logging.getLogger("DeepCrazyhouse").setLevel(logging.WARNING if quiet else logging.INFO)
            print_result(function(**arguments), show, as_json)

        made = click.command(epilog=f"\b\nExample:\n  deepcrazyhouse {example}")(run)
        made.params += [
            click.Option(["--json", "as_json"], is_flag=True, help="Print the result as one JSON object."),
            click.Option(["-q", "--quiet"], is_flag=True, help="Show no progress."),
        ]
        return made

    return decorate
