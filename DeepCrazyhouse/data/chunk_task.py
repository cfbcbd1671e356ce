"""A worker's task: turn one chunk of PGN into part files."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crazyengine.encoding.layouts import find_layout
from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.data.dense import GAMES_PER_DENSE_PART, add_planes
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.manifest import ChunkRecord, Limit, Recipe
from DeepCrazyhouse.data.parts import PartWriter, content_name, part_record
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.reader import NotPgnError, Reading, read_chunk
from DeepCrazyhouse.data.xiangqi.reader import read_xiangqi_chunk
from DeepCrazyhouse.storage import write_file


@dataclass(frozen=True)
class ChunkTask:
    variant: str
    layout: str | None  # set for the planes format
    recipe: Recipe
    source_name: str
    chunk: Chunk


def read_games_in(chunk: Chunk, variant: str, recipe: Recipe) -> Reading:
    if variant == XIANGQI:
        return read_xiangqi_chunk(chunk, recipe.filters)
    return read_chunk(chunk, variant, recipe.filters, recipe.piece_letters)


def games_within(kept: Array, limit: Limit) -> int:
    """How many games are read before a limit is reached."""
    count = len(kept) if limit.read is None else min(len(kept), limit.read)
    return count if limit.kept is None else min(count, int(np.searchsorted(np.cumsum(kept), limit.kept)) + 1)


def rows_of_parts(recipe: Recipe, move_hashes: Array, dense: bool = False) -> Iterator[tuple[str, Array]]:
    """The split and the games of each part."""
    splits: dict[str, Array] = {recipe.split: np.ones(len(move_hashes), bool)}
    if recipe.split == "auto":
        held_out = move_hashes % 10_000 < round(recipe.val_share * 10_000)
        splits = {"train": ~held_out, "val": held_out}
    size = recipe.games_per_part or (GAMES_PER_DENSE_PART if dense else len(move_hashes) + 1)
    for split, members in splits.items():
        rows = np.flatnonzero(members)
        for start in range(0, len(rows), size):
            yield split, rows[start : start + size]


def _part_bytes(task: ChunkTask, games: Games) -> bytes:
    description = {
        "variant": task.variant,
        "layout": task.layout,
        "source": task.source_name,
        "filters": task.recipe.filters.model_dump(exclude_defaults=True),
    }
    part = PartWriter(games, description)
    if task.layout:
        add_planes(part, games, find_layout(task.layout), task.recipe, task.source_name)
    return part.to_bytes()


def make_files(task: ChunkTask, limit: Limit) -> tuple[ChunkRecord, dict[str, bytes]]:
    """The chunk's record, and the content of each file that it names."""
    try:
        reading = read_games_in(task.chunk, task.variant, task.recipe)
    except NotPgnError as error:
        raise InputError(f"{task.source_name} is not PGN: {error}") from None
    kept = reading.reasons == reasons.KEPT
    read = games_within(kept, limit)
    files, parts = {}, []
    for split, rows in rows_of_parts(task.recipe, reading.move_hashes[:read][kept[:read]], bool(task.layout)):
        games = reading.games.select(rows)
        content = _part_bytes(task, games)
        parts.append(part_record(split, games, content, dense=bool(task.layout)))
        files[parts[-1].file] = content
    listing = None
    if problems := [problem for row, problem in reading.problems.items() if row < read]:
        content = json.dumps(problems).encode()
        files[listing := f"skipped/{content_name(content)}.json"] = content
    counts = np.bincount(reading.reasons[:read]).tolist()
    record = ChunkRecord(
        digest=task.chunk.digest,
        lines=reading.lines,
        limited=read < len(kept),
        parts=parts,
        skipped={reasons.NAMES[code]: count for code, count in enumerate(counts) if count and code != reasons.KEPT},
        problems=listing,
    )
    return record, files


def store_files(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        path = folder / name
        if not path.is_file() or path.read_bytes() != content:
            write_file(path, content)
