"""What every picture and table shares."""

import io
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crazyengine.errors import InputError
from DeepCrazyhouse.ownership import claim
from DeepCrazyhouse.storage import write_file

# How Matplotlib begins a file of each format.
_FORMATS = {
    ".png": b"\x89PNG",
    ".svg": b'<?xml version="1.0" encoding="utf-8" standalone="no"?>',
    ".pdf": b"%PDF-1.4\n%\xac\xdc \xab\xba",
}
_PANEL_INCHES = 4.2, 3.1
_DOTS_PER_INCH = 110
_POINTS_PER_INCH = 72
_STAMP = "Drawn by DeepCrazyhouse"
# The first release's pictures have no stamp, so they are known by their odd widths and heights.
_UNSTAMPED_INCHES = ((5.88, 4.34), (6.3, 4.65), (6.72, 4.96), (10.08, 3.72))


def new_figure(*titles: str, scale: float = 1) -> tuple[Figure, list[Axes]]:
    """A figure with some plots side by side."""
    figure = Figure((scale * _PANEL_INCHES[0] * len(titles), scale * _PANEL_INCHES[1]), layout="constrained")
    row = list(figure.subplots(1, len(titles), squeeze=False)[0])
    for axes, title in zip(row, titles, strict=True):
        axes.set_title(title, loc="left", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    return figure, row


def with_intervals(axes: Axes, x: Sequence[float], rows: Sequence[Mapping[str, Any]], label: str | None = None) -> None:
    """Each row's `elo`, from `elo_low` to `elo_high`."""
    elo, low, high = (np.array([row[key] for row in rows]) for key in ("elo", "elo_low", "elo_high"))
    axes.errorbar(x, elo, np.maximum([elo - low, high - elo], 0), marker="o", markersize=4, capsize=2, label=label)


def _size_marks(width: float, height: float) -> list[bytes]:
    """How PNG, SVG and PDF state a size that is given in inches."""
    across = f"{width * _POINTS_PER_INCH:g}"
    down = f"{height * _POINTS_PER_INCH:g}"
    return [
        b"IHDR" + struct.pack(">II", int(width * _DOTS_PER_INCH), int(height * _DOTS_PER_INCH)),
        f'width="{across}pt" height="{down}pt"'.encode(),
        f"/MediaBox [ 0 0 {across} {down} ]".encode(),
    ]


def _is_our_picture(path: Path) -> bool:
    content = path.read_bytes() if path.is_file() else b""
    if not content.startswith(_FORMATS[path.suffix.lower()]):
        return False
    has_our_size = any(mark in content for size in _UNSTAMPED_INCHES for mark in _size_marks(*size))
    return _STAMP.encode() in content or (has_our_size and b"Matplotlib" in content)


def check_picture(path: Path) -> Path:
    """Call it before the work that the picture is to show. It refuses a file there that is no picture of ours."""
    if path.suffix.lower() not in _FORMATS or path.is_dir():
        raise InputError(f"A picture is a {', '.join(_FORMATS)} file, which {path} is not.")
    claim([path], _is_our_picture)
    return path


def picture_bytes(figure: Figure, format: str) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format=format, dpi=_DOTS_PER_INCH, metadata={"Creator": _STAMP})
    return buffer.getvalue()


def save_picture(figure: Figure, path: Path) -> str:
    write_file(check_picture(path), picture_bytes(figure, path.suffix[1:].lower()))
    return str(path)
