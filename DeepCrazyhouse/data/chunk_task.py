"""A worker's task: turn one chunk of PGN into part files."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crazyengine.encoding.layouts import find_layout
from crazyengine.jit import Array
from DeepCrazyhouse.data.dense import add_planes
from DeepCrazyhouse.data.games import NO_EVAL, RESULTS, Games
from DeepCrazyhouse.data.manifest import FORMAT_VERSION, ChunkRecord, Limit, PartRecord, Recipe
from DeepCrazyhouse.data.parts import PartWriter
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.reader import read_chunk
from DeepCrazyhouse.storage import write_file

GAMES_PER_DENSE_PART = 1000


@dataclass(frozen=True)
class ChunkTask:
    variant: str
    layout: str | None  # set for the planes format
    recipe: Recipe
    source_name: str
    chunk: Chunk


def games_within(kept: Array, limit: Limit) -> int:
    """How many games are read before a limit is reached."""
    count = len(kept) if limit.read is None else min(len(kept), limit.read)
    return count if limit.kept is None else min(count, int(np.searchsorted(np.cumsum(kept), limit.kept)) + 1)


def _rows_of_parts(task: ChunkTask, move_hashes: Array) -> Iterator[tuple[str, Array]]:
    recipe = task.recipe
    splits: dict[str, Array] = {recipe.split: np.ones(len(move_hashes), bool)}
    if recipe.split == "auto":
        held_out = move_hashes % 10_000 < round(recipe.val_share * 10_000)
        splits = {"train": ~held_out, "val": held_out}
    size = recipe.games_per_part or (GAMES_PER_DENSE_PART if task.layout else len(move_hashes) + 1)
    for split, members in splits.items():
        rows = np.flatnonzero(members)
        for start in range(0, len(rows), size):
            yield split, rows[start : start + size]


def _part_bytes(task: ChunkTask, games: Games) -> bytes:
    description = {
        "format_version": FORMAT_VERSION,
        "variant": task.variant,
        "layout": task.layout,
        "source": task.source_name,
        "filters": task.recipe.filters.model_dump(exclude_defaults=True),
    }
    part = PartWriter(games, description)
    if task.layout:
        add_planes(part, games, find_layout(task.layout), task.recipe.compression, task.recipe.clevel)
    return part.to_bytes()


def make_files(task: ChunkTask, limit: Limit) -> tuple[ChunkRecord, dict[str, bytes]]:
    """The chunk's record, and the content of each file that it names."""
    reading = read_chunk(task.chunk, task.variant, task.recipe.filters)
    kept = reading.reasons == reasons.KEPT
    read = games_within(kept, limit)
    files = {}

    def add(folder: str, suffix: str, content: bytes) -> str:
        name = f"{folder}/{hashlib.sha256(content).hexdigest()[:20]}{suffix}"
        files[name] = content
        return name

    parts = []
    for split, rows in _rows_of_parts(task, reading.move_hashes[:read][kept[:read]]):
        games = reading.games.select(rows)
        content = _part_bytes(task, games)
        parts.append(
            PartRecord(
                file=add(split, ".zip", content),
                games=len(games),
                positions=len(games.moves),
                evals=np.count_nonzero(games.evals != NO_EVAL),
                results={text: np.count_nonzero(games.results == result) for text, result in RESULTS.items()},
                bytes=len(content),
            )
        )
    problems = [problem for row, problem in reading.problems.items() if row < read]
    counts = np.bincount(reading.reasons[:read]).tolist()
    record = ChunkRecord(
        digest=task.chunk.digest,
        lines=reading.lines,
        limited=read < len(kept),
        parts=parts,
        skipped={reasons.NAMES[code]: count for code, count in enumerate(counts) if count and code != reasons.KEPT},
        problems=add("skipped", ".json", json.dumps(problems).encode()) if problems else None,
    )
    return record, files


def store_files(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        path = folder / name
        if not path.is_file() or path.read_bytes() != content:
            write_file(path, content)
