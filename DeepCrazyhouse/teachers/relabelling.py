"""Copying a dataset with new labels, in pieces that survive a crash."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np

from crazyengine.errors import InputError
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.game_store import open_store
from DeepCrazyhouse.data.store.manifest import Split
from DeepCrazyhouse.progress import progress_bar


def check_source(dataset: Dataset, output: Path) -> None:
    if dataset.positions_only or dataset.variant == XIANGQI:
        raise InputError(f"Only games of the 8x8 variants can be relabelled, and {dataset.folder} holds none.")
    if output.exists() and output.samefile(dataset.folder):
        raise InputError(f"The output {output} is the dataset itself. Choose another folder.")


def totals(folder: Path) -> dict[str, int]:
    facts = Dataset(folder).describe()
    return {key: facts[key] for key in ("games", "positions")}


def relabel(dataset: Dataset, output: Path, name: str, label: Callable[[Games], Games], piece: int) -> dict[str, Any]:
    """Every game keeps its moves, tags, result and split. `name` stands for the teacher and its settings."""
    dataset.warn_if_half_converted()
    parts, new_games = dataset.parts(), 0
    with (
        open_store(output, dataset.variant, val_share=0) as store,
        progress_bar("labelling", total=sum(part.games for part in parts), unit="game") as bar,
    ):
        store.claim_splits({part.split for part in parts})
        pieces = {f"{part.mark} {start}": (part, start) for part in parts for start in range(0, part.games, piece)}
        stored = {(source.name, chunk.digest) for source in store.manifest.current for chunk in source.chunks}
        if any(teacher != name or digest not in pieces for teacher, digest in stored):
            raise InputError(f"{output} holds other games, or labels from other settings. Choose another folder.")
        held = None
        for digest, (part, start) in pieces.items():
            rows = np.arange(start, min(start + piece, part.games))
            if (name, digest) not in stored:
                held = held if held and held[0] is part else (part, dataset.games(part, with_tags=True))
                store.add(name, label(held[1].select(rows)), digest, cast(Split, part.split))
                new_games += len(rows)
            bar.update(len(rows))
    return {**totals(output), "new_games": new_games}
