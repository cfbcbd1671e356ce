"""history.jsonl: the points of a run's curves, one JSON object a line."""

import contextlib
import json
import math
from collections.abc import Mapping
from pathlib import Path

from DeepCrazyhouse.storage import name_in_errors

HISTORY_FILE = "history.jsonl"
_BEGINNING = '\n{"step": '

Point = dict[str, float]


def append_point(run: Path, step: int, scalars: Mapping[str, float]) -> None:
    """A point without scalars says that the run goes on from this step."""
    point = {"step": step, **{name: value for name, value in scalars.items() if math.isfinite(value)}}
    with name_in_errors(run / HISTORY_FILE), (run / HISTORY_FILE).open("a", encoding="ascii") as file:
        file.write("\n" * (not scalars) + json.dumps(point) + "\n")  # a crash may have left half a line


def is_history(path: Path) -> bool:
    """Ours begins with an empty line and a step, of which a full disk may have left only a part."""
    if not path.is_file():
        return False
    with path.open(encoding="latin-1") as file:
        return _BEGINNING.startswith(file.read(len(_BEGINNING)))


def all_points(run: Path) -> list[Point]:
    points: list[Point] = []
    for line in (run / HISTORY_FILE).read_bytes().splitlines() if (run / HISTORY_FILE).is_file() else []:
        with contextlib.suppress(ValueError, KeyError, TypeError):
            point = json.loads(line)
            if point["step"] >= 0:
                points.append(point)
    return points


def read_points(run: Path) -> list[Point]:
    """Without those that a crash undid."""
    points: list[Point] = []
    for point in all_points(run):
        while points and points[-1]["step"] > point["step"]:
            points.pop()
        points.append(point)
    return points
