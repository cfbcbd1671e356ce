"""Making figures, and saving them as pictures without replacing a file that someone else made."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crazyengine.errors import InputError
from DeepCrazyhouse.arena.elo import Elo
from DeepCrazyhouse.ownership import OwnFiles

_SUFFIXES = (".png", ".svg", ".pdf")
_PLOT_WIDTH_INCHES = 4.2
_PLOT_HEIGHT_INCHES = 3.1
_DOTS_PER_INCH = 110
_CREATOR = "Drawn by DeepCrazyhouse"  # This goes into each picture's metadata.


def new_figure(*titles: str, scale: float = 1) -> tuple[Figure, list[Axes]]:
    """Return a figure with one empty plot for each title, side by side."""
    width = scale * _PLOT_WIDTH_INCHES * len(titles)
    height = scale * _PLOT_HEIGHT_INCHES
    figure = Figure((width, height), layout="constrained")
    all_axes = list(figure.subplots(1, len(titles), squeeze=False)[0])
    for axes, title in zip(all_axes, titles, strict=True):
        axes.set_title(title, loc="left", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    return figure, all_axes


def plot_elo(axes: Axes, points: Sequence[tuple[float, Elo]]) -> None:
    """Draw each estimate at its x value, with its interval as an error bar."""
    x_values = [x for x, _ in points]
    elos = [estimate.elo for _, estimate in points]
    below = [max(estimate.elo - estimate.elo_low, 0) for _, estimate in points]
    above = [max(estimate.elo_high - estimate.elo, 0) for _, estimate in points]
    axes.errorbar(x_values, elos, np.array([below, above]), marker="o", markersize=4, capsize=2)


def adopt_picture(path: Path) -> None:
    """Note a picture beside its command's record, if the folder's list lacks it and it names us as its creator."""
    own_files = OwnFiles(path.parent, "picture")
    own_files.adopt([path], lambda path: _CREATOR.encode() in path.read_bytes())
    own_files.save()


def check_picture(path: Path) -> Path:
    """Return the path, or raise InputError if it names no picture or a file that we did not draw.

    A command calls this before the work that the picture will show, so that a mistake costs no time.
    """
    if path.suffix.lower() not in _SUFFIXES or path.is_dir():
        raise InputError(f"A picture is a {', '.join(_SUFFIXES)} file, which {path} is not.")
    OwnFiles(path.parent, "picture").claim([path])
    return path


def picture_bytes(figure: Figure, format: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=format, dpi=_DOTS_PER_INCH, metadata={"Creator": _CREATOR})
    return buffer.getvalue()


def save_picture(figure: Figure, path: Path) -> str:
    """Write the figure in the format that the path's suffix names. Return the path as text, for a command's result."""
    check_picture(path)
    OwnFiles(path.parent, "picture").write(path, picture_bytes(figure, path.suffix.lower().removeprefix(".")))
    return str(path)
