"""A worker's task: turn one chunk of PGN into part files."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from crazyengine.encoding.layouts import find_layout
from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.data.convert.lookalike import lookalike
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.reader import ChunkGames, NotPgnError, read_chunk
from DeepCrazyhouse.data.pgn.xiangqi_reader import read_xiangqi_chunk
from DeepCrazyhouse.data.store.game_keys import game_keys
from DeepCrazyhouse.data.store.manifest import ChunkRecord, ConversionSettings, GameLimit
from DeepCrazyhouse.data.store.parts import PartWriter, content_name, part_record
from DeepCrazyhouse.data.store.planes import GAMES_PER_DENSE_PART, add_planes


@dataclass(frozen=True)
class ChunkTask:
    variant: str
    layout: str | None  # set for the planes format
    recipe: ConversionSettings
    source_name: str
    chunk: Chunk


@dataclass(frozen=True)
class ReadChunk:
    reading: ChunkGames
    keys: Array  # of the games in `reading`
    looks_like: str | None


@dataclass(frozen=True)
class Outcome:
    """A chunk's record, with the files and the key index's entries that it names, unless those are stored already."""

    record: ChunkRecord
    files: dict[str, bytes] = field(default_factory=dict)
    keys: dict[str, Array] = field(default_factory=dict)


def read_games_in(chunk: Chunk, variant: str, recipe: ConversionSettings) -> ChunkGames:
    if variant == XIANGQI:
        return read_xiangqi_chunk(chunk, recipe.filters)
    return read_chunk(chunk, variant, recipe.filters, recipe.piece_letters)


def games_within(kept: Array, limit: GameLimit) -> int:
    """How many games are read before a limit is reached."""
    count = len(kept) if limit.read is None else min(len(kept), limit.read)
    return count if limit.kept is None else min(count, int(np.searchsorted(np.cumsum(kept), limit.kept)) + 1)


def rows_of_parts(recipe: ConversionSettings, move_hashes: Array, dense: bool = False) -> Iterator[tuple[str, Array]]:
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


def read_task(task: ChunkTask) -> ReadChunk:
    try:
        reading = read_games_in(task.chunk, task.variant, task.recipe)
    except NotPgnError as error:
        raise InputError(f"{task.source_name} is not PGN: {error}") from None
    looks_like = lookalike(task.chunk, task.variant, task.recipe, reading)
    return ReadChunk(reading, game_keys(reading.games), looks_like)


def make_files(
    task: ChunkTask, limit: GameLimit, read_before: ReadChunk | None = None, repeated: Array | None = None
) -> Outcome:
    """`repeated` says for each of the games that were read before whether to skip it as a duplicate."""
    chunk = read_before or read_task(task)
    reading = chunk.reading
    places = np.flatnonzero(reading.reasons == reasons.KEPT)  # in the text, of each of `reading.games`
    if repeated is None:
        repeated = np.zeros(len(places), bool)
    codes = reading.reasons.copy()
    codes[places[repeated]] = reasons.CODES["duplicate"]
    read = games_within(codes == reasons.KEPT, limit)
    chosen = np.flatnonzero(~repeated & (places < read))
    files = {}
    keys = {}
    parts = []
    for split, rows in rows_of_parts(task.recipe, reading.move_hashes[places[chosen]], bool(task.layout)):
        games = reading.games.select(chosen[rows])
        content = _part_bytes(task, games)
        part = part_record(split, games, content, dense=bool(task.layout))
        parts.append(part)
        files[part.file] = content
        keys[part.stem] = chunk.keys[chosen[rows]]
    repeats = None
    if len(repeated_keys := chunk.keys[repeated & (places < read)]):
        repeats = content_name(repeated_keys.tobytes())
        keys[repeats] = repeated_keys
    listing = None
    if problems := [problem for row, problem in reading.bad_games.items() if row < read]:
        content = json.dumps(problems).encode()
        files[listing := f"skipped/{content_name(content)}.json"] = content
    counts = np.bincount(codes[:read]).tolist()
    record = ChunkRecord(
        digest=task.chunk.digest,
        lines=reading.lines,
        limited=read < len(codes),
        parts=parts,
        skipped={reasons.NAMES[code]: count for code, count in enumerate(counts) if count and code != reasons.KEPT},
        problems=listing,
        repeats=repeats,
        looks_like=chunk.looks_like,
    )
    return Outcome(record, files, keys)
