"""An HTML page that needs no other file. Every text is escaped as it is added, and the page may run no script."""

import base64
import html
from collections.abc import Iterable, Mapping

from matplotlib.figure import Figure

from DeepCrazyhouse.analysis.csv_tables import column_names
from DeepCrazyhouse.analysis.plots import picture_bytes

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff }
body { max-width: 1180px; margin: 2em auto; padding: 0 1em }
h1, p, dt, figcaption { overflow-wrap: anywhere }
h2 { margin-top: 1.4em; border-bottom: 1px solid #ddd }
img { max-width: 100% }
table { display: block; overflow-x: auto; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15em 1.2em .15em 0; text-align: left }
dl { columns: 19em; margin: 0 }
dl div { display: flex; justify-content: space-between; gap: 1em; break-inside: avoid }
dt { color: #666 } dd { margin: 0; overflow-wrap: anywhere }
figure { display: inline-block; width: 270px; margin: 0 16px 16px 0; vertical-align: top; font-size: 13px }
"""
_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_BEGINNING = (
    '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
    f'<meta http-equiv="Content-Security-Policy" content="{_SECURITY_POLICY}">'
    '<meta name="viewport" content="width=device-width"><title>'
)


def _escaped(value: object) -> str:
    """Return any value as HTML text, with numbers rounded and grouped for reading."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return html.escape(str(value))


def _image(svg: bytes, description: str) -> str:
    encoded = base64.b64encode(svg).decode()
    return f'<img alt="{_escaped(description)}" src="data:image/svg+xml;base64,{encoded}">'


def _table_row(tag: str, cells: Iterable[object]) -> str:
    content = "".join(f"<{tag}>{_escaped(cell)}</{tag}>" for cell in cells)
    return f"<tr>{content}</tr>"


class Page:
    """A page under construction. Each method but `to_bytes` adds one element at its end."""

    def __init__(self, title: str) -> None:
        self.sections: list[str] = []  # the headings so far
        self._title = _escaped(title)
        self._elements = [f"<h1>{self._title}</h1>"]

    def section(self, heading: str) -> None:
        self.sections.append(heading)
        self._elements.append(f"<h2>{_escaped(heading)}</h2>")

    def note(self, text: str) -> None:
        self._elements.append(f"<p>{_escaped(text)}</p>")

    def facts(self, facts: Mapping[str, object]) -> None:
        """Add a list of names and values. A value of None is left out."""
        entries = "".join(
            f"<div><dt>{_escaped(name)}</dt><dd>{_escaped(value)}</dd></div>"
            for name, value in facts.items()
            if value is not None
        )
        self._elements.append(f"<dl>{entries}</dl>")

    def facts_from(self, summary: Mapping[str, object], names: Iterable[str]) -> None:
        """Add the named entries of a summary as facts."""
        self.facts({name: summary.get(name) for name in names})

    def table(self, rows: Iterable[Mapping[str, object]]) -> None:
        rows = list(rows)
        columns = column_names(rows)
        lines = [_table_row("th", columns)]
        for row in rows:
            lines.append(_table_row("td", (row.get(name) for name in columns)))
        self._elements.append(f"<table>{''.join(lines)}</table>")

    def plot(self, figure: Figure) -> None:
        titles = ", ".join(axes.get_title("left") for axes in figure.axes)
        image = _image(picture_bytes(figure, "svg"), description=titles)
        self._elements.append(f"<div>{image}</div>")

    def board(self, svg: str, *, fen: str, caption: Iterable[str]) -> None:
        """Add a diagram, with the lines of its caption below it."""
        image = _image(svg.encode(), description=fen)
        lines = "<br>".join(_escaped(line) for line in caption)
        self._elements.append(f"<figure>{image}<figcaption>{lines}</figcaption></figure>")

    def to_bytes(self) -> bytes:
        head = f"{_BEGINNING}{self._title}</title><style>{_STYLE}</style></head>"
        body = "\n".join(self._elements)
        return f"{head}\n<body>{body}</body></html>\n".encode(errors="replace")
