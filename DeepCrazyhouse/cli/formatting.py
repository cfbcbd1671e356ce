"""Turning the result of a command into lines of text for people."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from DeepCrazyhouse.cli.wrapping import WIDTH

Result = Mapping[str, Any]
"""The JSON object that a command prints with `--json`, or an object inside it."""

_COLUMN_GAP = "  "


def format_value(value: Any) -> str:
    """Format a number, a list or text. Control characters become "?", so users' files cannot steer the terminal."""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    if isinstance(value, list | tuple):
        return ", ".join(format_value(item) for item in value)
    return "".join(character if character.isprintable() else "?" for character in str(value))


def format_strength_hint(model: str) -> str:
    """Name the command that says how strong a run's model is."""
    return f"How strong is it? deepcrazyhouse report {format_value(shlex.quote(str(Path(model).parent)))}"


def format_fields(result: Result, indent: str = "") -> Iterator[str]:
    """Yield a `key: value` line for each field that is not empty. Nested objects are indented under their key."""
    for key, value in result.items():
        items = value if isinstance(value, list) else [value]
        if value and all(isinstance(item, Mapping) for item in items):
            yield f"{indent}{key}:"
            for item in items:
                yield from format_fields(item, indent + "  ")
        elif value not in (None, {}, []):
            yield f"{indent}{key}: {format_value(value)}"


def format_table(rows: Sequence[Result]) -> Iterator[str]:
    """Yield a table with a column for each key.

    Columns that do not fit the width go into a further table below, which repeats the first column.
    """
    keys = dict.fromkeys(key for row in rows for key in row)
    if not keys:
        return
    first_column, *other_columns = [_padded_column(key, rows) for key in keys]
    columns = [first_column]
    for column in other_columns:
        header = _COLUMN_GAP.join(cells[0] for cells in [*columns, column])
        if len(header) > WIDTH and len(columns) > 1:
            yield from _join_columns(columns)
            yield ""
            columns = [first_column]
        columns.append(column)
    yield from _join_columns(columns)


def _padded_column(key: str, rows: Sequence[Result]) -> list[str]:
    """Return the heading and the cells of a column, all of the same width."""
    cells = [key]
    for row in rows:
        value = row.get(key)
        cells.append("" if value is None else format_value(value))
    width = max(len(cell) for cell in cells)
    return [cell.ljust(width) for cell in cells]


def _join_columns(columns: list[list[str]]) -> Iterator[str]:
    for cells in zip(*columns, strict=True):
        yield _COLUMN_GAP.join(cells).rstrip()
