"""Model files as CrazyAra's engine looks for them."""

import re
from collections.abc import Sequence
from pathlib import Path

from crazyengine.encoding.layouts import LAYOUTS, Layout
from crazyengine.errors import InputError
from crazyengine.rules.variants import covers
from DeepCrazyhouse.progress import log

_OWN_ENDING = re.compile(r"(-v\d+\.\d+)?(-bsize-\d+)?(\.onnx)?$")


def _is_served(layout: Layout) -> bool:
    return bool(layout.version) and layout.name != "lichess-v1"  # the engine always builds version 2's planes


def crazyara_files(output: Path, layout: Layout, batch_sizes: Sequence[int]) -> dict[Path, int | None]:
    """The batch size of each file. `output` is their folder, or the start of their names."""
    if not _is_served(layout):
        known = [own.name for own in LAYOUTS.values() if _is_served(own) and covers(own.variant, layout.variant)]
        raise InputError(f"CrazyAra's engine lacks the layout {layout.name}. Train with --layout {', '.join(known)}.")
    output = output / "model" if output.is_dir() else output
    prefix = _OWN_ENDING.sub("", output.name, count=1)
    if re.search(r"-v\d+\.\d|-bsize-", prefix):
        raise InputError(f"CrazyAra's engine would take a part of {prefix!r} for a version or a batch size.")
    sizes = sorted({1, *batch_sizes}) if batch_sizes else [None]  # it needs batches of one too
    files = {output.with_name(f"{prefix}-v{layout.version}{f'-bsize-{n}' * bool(n)}.onnx"): n for n in sizes}
    if others := sorted(set(output.parent.glob("*.onnx")) - set(files)):
        log.warning("CrazyAra's engine may load %s instead. Give it a folder with one model.", others[0])
    return dict(files)
