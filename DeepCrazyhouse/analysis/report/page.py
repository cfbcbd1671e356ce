"""One HTML file that needs nothing else. Every text is escaped on its way in, and the page may run no script."""

import base64
import html
from collections.abc import Iterable, Mapping
from pathlib import Path

from matplotlib.figure import Figure

from DeepCrazyhouse.analysis.plots import picture_bytes

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff }
body { max-width: 1180px; margin: 2em auto; padding: 0 1em }
h1, td, figcaption { overflow-wrap: anywhere }
h2 { margin-top: 1.4em; border-bottom: 1px solid #ddd }
img { max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15em 1.2em .15em 0; text-align: left }
dl { columns: 19em; margin: 0 }
dl div { display: flex; justify-content: space-between; gap: 1em; break-inside: avoid }
dt { color: #666 } dd { margin: 0; overflow-wrap: anywhere }
figure { display: inline-block; width: 270px; margin: 0 16px 16px 0; vertical-align: top; font-size: 13px }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
# A report is known by this when it is to be replaced, also one of an earlier release.
_BEGINNING = (
    '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
    f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    '<meta name="viewport" content="width=device-width"><title>'
)


def is_page(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_BEGINNING)) == _BEGINNING.encode()


def _text(value: object) -> str:
    if isinstance(value, float):
        value = f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"
    elif isinstance(value, int) and not isinstance(value, bool):
        value = f"{value:,}"
    return html.escape("" if value is None else str(value))


def _image(svg: bytes, description: str) -> str:
    return f'<img alt="{_text(description)}" src="data:image/svg+xml;base64,{base64.b64encode(svg).decode()}">'


class Page:
    def __init__(self, title: str) -> None:
        self._title, self._parts = _text(title), list[str]()
        self.sections: list[str] = []

    def section(self, heading: str) -> None:
        self.sections.append(heading)
        self._parts.append(f"<h2>{_text(heading)}</h2>")

    def note(self, text: str) -> None:
        self._parts.append(f"<p>{_text(text)}</p>")

    def facts(self, facts: Mapping[str, object]) -> None:
        pairs = (
            f"<div><dt>{_text(name)}</dt><dd>{_text(value)}</dd></div>"
            for name, value in facts.items()
            if value is not None
        )
        self._parts.append(f"<dl>{''.join(pairs)}</dl>")

    def table(self, rows: Iterable[Mapping[str, object]]) -> None:
        rows = list(rows)
        columns = list(dict.fromkeys(name for row in rows for name in row))
        lines = ["".join(f"<th>{_text(name)}</th>" for name in columns)]
        lines += ["".join(f"<td>{_text(row.get(name))}</td>" for name in columns) for row in rows]
        self._parts.append(f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>")

    def plot(self, figure: Figure) -> None:
        titles = ", ".join(axes.get_title("left") for axes in figure.axes)
        self._parts.append(f"<div>{_image(picture_bytes(figure, 'svg'), titles)}</div>")

    def board(self, svg: str, fen: str, caption: Iterable[str]) -> None:
        lines = "<br>".join(map(_text, caption))
        self._parts.append(f"<figure>{_image(svg.encode(), fen)}<figcaption>{lines}</figcaption></figure>")

    def to_bytes(self) -> bytes:
        head = f"{_BEGINNING}{self._title}</title><style>{_STYLE}</style></head>"
        body = "\n".join([f"<h1>{self._title}</h1>", *self._parts])
        return f"{head}\n<body>{body}</body></html>\n".encode(errors="replace")
