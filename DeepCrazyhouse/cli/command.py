"""The decorator that makes a command of a function, adds `--json` and `--quiet`, and prints the result."""

import functools
import json
import logging
from collections.abc import Callable, Iterable
from typing import Any

import click

from crazyengine.model_paths import short_name
from DeepCrazyhouse.cli.formatting import Result, format_fields
from DeepCrazyhouse.cli.wrapping import wrap

ResultFormatter = Callable[[Result], Iterable[str]]


class Verbatim(str):
    """Output that a program will read, and that must therefore not be wrapped."""


def command(
    example: str, formatter: ResultFormatter = format_fields
) -> Callable[[Callable[..., Result]], click.Command]:
    """Make a command of a function that returns its result.

    `example` is shown at the end of the help. `formatter` turns the result into lines, unless `--json` is given.
    """

    def decorate(function: Callable[..., Result]) -> click.Command:
        @functools.wraps(function)
        def run(as_json: bool, quiet: bool, **arguments: Any) -> None:
            logging.getLogger("DeepCrazyhouse").setLevel(logging.WARNING if quiet else logging.INFO)
            result = function(**arguments)
            print_result(result, formatter, as_json=as_json)

        # click does not reflow a paragraph that starts with \b.
        new_command = click.command(epilog=f"\b\nExample:\n  deepcrazyhouse {example}")(run)
        new_command.params += [
            click.Option(["--json", "as_json"], is_flag=True, help="Print the result as one JSON object."),
            click.Option(["-q", "--quiet"], is_flag=True, help="Show no progress."),
        ]
        return new_command

    return decorate


def wants_json() -> bool:
    """Return whether the running command was given `--json`. This is for one that prints before it returns."""
    return bool(click.get_current_context().params["as_json"])


def print_result(result: Result, formatter: ResultFormatter, as_json: bool) -> None:
    if as_json:
        print_line(json.dumps(result))
        return
    if isinstance(result.get("variant"), str):
        result = {**result, "variant": short_name(result["variant"])}
    for line in formatter(result):
        print_line(line if isinstance(line, Verbatim) else wrap(line))


def print_line(text: str | bytes) -> None:
    """Write to standard output, and name it in any OSError. The error of a full disk names no file by itself."""
    try:
        click.echo(text)
    except OSError as error:
        raise OSError(error.errno, error.strerror, "standard output") from None
