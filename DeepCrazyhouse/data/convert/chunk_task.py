"""A worker's task, which is to turn one chunk of PGN into the files of its parts.

The task has two steps, `parse_chunk` and `pack_chunk`. A worker usually takes both at once. When duplicates are to be
skipped, the main thread finds them between the two steps.
"""

import json
from dataclasses import dataclass, field

import numpy as np

from crazyengine.encoding.layouts import find_layout
from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.data.convert.lookalike import lookalike_variant
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.reader import ChunkGames, NotPgnError, read_chunk
from DeepCrazyhouse.data.pgn.xiangqi_reader import read_xiangqi_chunk
from DeepCrazyhouse.data.store.bad_games import BAD_GAMES_FOLDER
from DeepCrazyhouse.data.store.game_keys import game_keys
from DeepCrazyhouse.data.store.manifest import ChunkRecord, ConversionSettings, GameLimit
from DeepCrazyhouse.data.store.parts import PartWriter, content_name, divide_into_parts, part_record
from DeepCrazyhouse.data.store.planes import add_planes


@dataclass(frozen=True)
class ChunkTask:
    """All that a worker needs for one chunk. The worker may be on another machine."""

    variant: str
    planes_layout: str | None  # None unless the parts are to hold planes
    settings: ConversionSettings
    source_name: str
    chunk: Chunk


@dataclass(frozen=True)
class ParsedChunk:
    """A chunk's games, before they are packed into parts."""

    content: ChunkGames
    keys: Array  # one key for each game in `content.games`
    looks_like: str | None  # another variant that the untagged games seem to belong to


@dataclass(frozen=True)
class PackedChunk:
    """A chunk's entry for the manifest, with the files and key index entries that must be stored for it, by name."""

    record: ChunkRecord
    files: dict[str, bytes] = field(default_factory=dict)
    index_entries: dict[str, Array] = field(default_factory=dict)


def read_chunk_games(chunk: Chunk, variant: str, settings: ConversionSettings) -> ChunkGames:
    if variant == XIANGQI:
        return read_xiangqi_chunk(chunk, settings.filters)
    return read_chunk(chunk, variant, settings.filters, settings.piece_letters, chosen=variant)


def games_within_limit(is_kept: Array, limit: GameLimit) -> int:
    """Return how many games of a text are read before the limit is reached. `is_kept` has an entry for each game."""
    games_read = len(is_kept)
    if limit.read is not None:
        games_read = min(games_read, limit.read)
    if limit.kept is not None:
        last_game = int(np.searchsorted(np.cumsum(is_kept), limit.kept))
        games_read = min(games_read, last_game + 1)
    return games_read


def parse_chunk(task: ChunkTask) -> ParsedChunk:
    """Read and filter a chunk's games. Raises InputError if the chunk is not PGN."""
    try:
        content = read_chunk_games(task.chunk, task.variant, task.settings)
    except NotPgnError as error:
        raise InputError(f"{task.source_name} is not PGN: {error}") from None
    return ParsedChunk(
        content=content,
        keys=game_keys(content.games),
        looks_like=lookalike_variant(task.chunk, task.variant, task.settings, content),
    )


def pack_chunk(
    task: ChunkTask, limit: GameLimit, parsed: ParsedChunk | None = None, is_duplicate: Array | None = None
) -> PackedChunk:
    """Make the files of a chunk's games, up to the limit. The chunk is parsed first, unless `parsed` is given.

    `is_duplicate` says for each parsed game whether to skip it.
    """
    parsed = parsed or parse_chunk(task)
    content = parsed.content
    # A row is an index into `content.games`, the games that the parser kept. A number is an index among all games in
    # the chunk's text, as in `content.reasons`.
    number_of_row = np.flatnonzero(content.reasons == reasons.KEPT)
    if is_duplicate is None:
        is_duplicate = np.zeros(len(number_of_row), bool)
    reason_codes = content.reasons.copy()
    reason_codes[number_of_row[is_duplicate]] = reasons.CODES["duplicate"]
    games_read = games_within_limit(reason_codes == reasons.KEPT, limit)
    is_within_limit = number_of_row < games_read

    record = ChunkRecord(
        digest=task.chunk.digest,
        lines=content.lines,
        limited=games_read < len(reason_codes),
        parts=[],
        skipped=_count_skipped(reason_codes[:games_read]),
        problems=None,
        looks_like=parsed.looks_like,
    )
    files = {}
    index_entries = {}

    stored_rows = np.flatnonzero(is_within_limit & ~is_duplicate)
    move_hashes = content.move_hashes[number_of_row[stored_rows]]
    with_planes = task.planes_layout is not None
    for split, indices in divide_into_parts(task.settings, move_hashes, with_planes=with_planes):
        rows = stored_rows[indices]
        games = content.games.select(rows)
        part_bytes = _part_bytes(task, games)
        part = part_record(split, games, part_bytes, with_planes=with_planes)
        record.parts.append(part)
        files[part.file] = part_bytes
        index_entries[part.stem] = parsed.keys[rows]

    duplicate_keys = parsed.keys[is_within_limit & is_duplicate]
    if len(duplicate_keys):
        record.repeats = content_name(duplicate_keys.tobytes())
        index_entries[record.repeats] = duplicate_keys

    bad_games = [bad_game for number, bad_game in content.bad_games.items() if number < games_read]
    if bad_games:
        listing = json.dumps(bad_games).encode()
        record.problems = f"{BAD_GAMES_FOLDER}/{content_name(listing)}.json"
        files[record.problems] = listing
    return PackedChunk(record=record, files=files, index_entries=index_entries)


def _count_skipped(reason_codes: Array) -> dict[str, int]:
    counts = np.bincount(reason_codes).tolist()
    return {reasons.NAMES[code]: count for code, count in enumerate(counts) if count and code != reasons.KEPT}


def _part_bytes(task: ChunkTask, games: Games) -> bytes:
    description = {
        "variant": task.variant,
        "layout": task.planes_layout,
        "source": task.source_name,
        "filters": task.settings.filters.model_dump(exclude_defaults=True),
    }
    part = PartWriter(games, description)
    if task.planes_layout:
        add_planes(part, games, find_layout(task.planes_layout), task.settings, task.source_name)
    return part.to_bytes()
