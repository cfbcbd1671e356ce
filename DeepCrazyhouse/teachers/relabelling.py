"""Copying a dataset with new labels. The copy is stored chunk by chunk, so that an interrupted command continues."""

from collections.abc import Callable
from pathlib import Path
from typing import TypedDict, cast

import numpy as np

from crazyengine.errors import InputError
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.game_store import GameStore, open_store
from DeepCrazyhouse.data.store.manifest import PartRecord, Split
from DeepCrazyhouse.progress import progress_bar

# A stored policy leaves out moves below this probability. It is under 1 / MAX_MOVES, so some move always stays.
MIN_PROBABILITY = 0.001


class LabellingResult(TypedDict):
    games: int  # The games and the positions are counted over the whole output.
    positions: int
    new_games: int


def labelling_result(output: Path, new_games: int) -> LabellingResult:
    summary = Dataset(output).describe()
    return LabellingResult(games=summary["games"], positions=summary["positions"], new_games=new_games)


def check_relabelling(dataset: Dataset, output: Path) -> None:
    """Raise InputError unless the dataset can be copied to `output` with new labels."""
    if dataset.positions_only or dataset.variant == XIANGQI:
        raise InputError(f"Only games of the 8x8 variants can be relabelled, and {dataset.folder} holds none.")
    if output.exists() and output.samefile(dataset.folder):
        raise InputError(f"The output {output} is the dataset itself. Choose another folder.")


def _chunks_of(part: PartRecord, games_per_chunk: int) -> dict[str, range]:
    """Return the rows of each chunk of a part, by the digest under which the output's manifest records the chunk."""
    return {
        f"{part.content_id} {start}": range(start, min(start + games_per_chunk, part.games))
        for start in range(0, part.games, games_per_chunk)
    }


def _check_only_our_chunks(store: GameStore, source_name: str, digests: set[str]) -> None:
    for source in store.manifest.current:
        for chunk in source.chunks:
            if source.name != source_name or chunk.digest not in digests:
                raise InputError(
                    f"{store.folder} holds other games, or labels from other settings. Choose another folder."
                )


def relabel(
    dataset: Dataset, output: Path, source_name: str, label: Callable[[Games], Games], games_per_chunk: int
) -> LabellingResult:
    """Store what `label` makes of the games. Every game keeps its moves, tags, result and split.

    `source_name` names the teacher and its settings, so that the labels of two teachers are never mixed.
    """
    dataset.warn_if_half_converted()
    parts = dataset.parts()
    new_games = 0
    with (
        open_store(output, dataset.variant, val_share=0) as store,
        progress_bar("labelling", total=sum(part.games for part in parts), unit="game") as bar,
    ):
        store.claim_splits({part.split for part in parts})
        digests = {digest for part in parts for digest in _chunks_of(part, games_per_chunk)}
        _check_only_our_chunks(store, source_name, digests)
        for part in parts:
            games = None  # The part is read only if one of its chunks is missing.
            for digest, rows in _chunks_of(part, games_per_chunk).items():
                if not store.has(digest):
                    if games is None:
                        games = dataset.games(part, with_tags=True)
                    store.add(source_name, label(games.select(np.array(rows))), digest, cast(Split, part.split))
                    new_games += len(rows)
                bar.update(len(rows))
    return labelling_result(output, new_games)
