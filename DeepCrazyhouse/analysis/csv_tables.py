"""Tables as CSV text that a spreadsheet can open safely."""

import csv
import io
from collections.abc import Iterable, Mapping

_FORMULA_STARTS = ("=", "+", "-", "@")


def column_names(rows: Iterable[Mapping[str, object]]) -> list[str]:
    """Return the keys of all rows, in the order of their first appearance."""
    return list(dict.fromkeys(name for row in rows for name in row))


def _escape_formula(value: object) -> object:
    """Put a quote before text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and (value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))):
        return f"'{value}"
    return value


def csv_text(rows: Iterable[Mapping[str, object]]) -> str:
    """Return a header, and a line for each row. A cell is empty where its row lacks the key."""
    rows = list(rows)
    columns = column_names(rows)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_escape_formula(name) for name in columns)
    for row in rows:
        writer.writerow(_escape_formula(row.get(name)) for name in columns)
    return text.getvalue()
