"""A worker's task, which is to turn one chunk of PGN or of scored positions into the files of its parts.

The task has two steps, `parse_chunk` and `pack_chunk`. Between them, the main thread finds duplicates and leaks.
"""

import json
from dataclasses import dataclass, field

import numpy as np

from crazyengine.convolutional.layout import as_plane_layout
from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.kinds import find_layout
from crazyengine.rules.moves import NO_MOVE
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.data.convert.lookalike import lookalike_variant
from DeepCrazyhouse.data.games import NO_RESULT, Games
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.reader import ChunkGames, NotPgnError, read_chunk
from DeepCrazyhouse.data.pgn.xiangqi_reader import read_xiangqi_chunk
from DeepCrazyhouse.data.positions.reader import PositionChunk, read_positions
from DeepCrazyhouse.data.store.bad_games import BAD_GAMES_FOLDER
from DeepCrazyhouse.data.store.game_keys import GameKeys
from DeepCrazyhouse.data.store.manifest import ChunkRecord, ConversionSettings, Format, GameLimit
from DeepCrazyhouse.data.store.parts import (
    GAMES_PER_PLANES_PART,
    PartWriter,
    choose_splits,
    content_name,
    divide_into_parts,
    part_record,
)
from DeepCrazyhouse.data.store.planes import add_planes
from DeepCrazyhouse.data.store.repeats import Repeats


@dataclass(frozen=True)
class ChunkTask:
    """What a worker needs to know of a chunk's source and dataset. The worker may be on another machine."""

    variant: str
    planes_layout: str | None  # None unless the parts are to hold planes
    settings: ConversionSettings
    source_name: str
    format: Format = "games"


@dataclass(frozen=True)
class ParsedChunk:
    """A chunk's games, before they are packed into parts."""

    digest: str
    content: ChunkGames
    # These two have an entry for each game in `content.games`.
    keys: GameKeys
    split_ids: Array  # an index into SPLITS
    looks_like: str | None  # another variant that the untagged games seem to belong to
    score_factor: float | None


@dataclass(frozen=True)
class PackedChunk:
    """A chunk's entry for the manifest, with the files and key index entries that must be stored for it, by name."""

    record: ChunkRecord
    files: dict[str, bytes] = field(default_factory=dict)
    index_entries: dict[str, Array] = field(default_factory=dict)


def _games_within_limit(is_kept: Array, limit: GameLimit) -> int:
    """Return how many games of a text are read before the limit is reached. `is_kept` has an entry for each game."""
    games_read = len(is_kept)
    if limit.read is not None:
        games_read = min(games_read, limit.read)
    if limit.kept is not None:
        last_game = int(np.searchsorted(np.cumsum(is_kept), limit.kept))
        games_read = min(games_read, last_game + 1)
    return games_read


def _read_scored_positions(task: ChunkTask, chunk: PositionChunk, assumed_variant: str) -> ChunkGames:
    """Read a chunk, to which no filter applies. Raises InputError if the dataset cannot hold its positions."""
    if task.variant == XIANGQI:
        raise InputError(f"{task.source_name} holds scored positions, and those are not read for xiangqi.")
    content = read_positions(chunk, task.variant, assumed_variant)
    lacks_moves = task.format != "games" and (content.games.moves == NO_MOVE).any()
    lacks_results = task.format == "rec" and (content.games.results == NO_RESULT).any()
    if lacks_moves or lacks_results:
        raise InputError(
            f"{task.source_name} has positions without a {'move' if lacks_moves else 'result'}, "
            f"which the {task.format} format cannot hold. The games format can."
        )
    return content


def parse_chunk(task: ChunkTask, chunk: Chunk) -> ParsedChunk:
    """Read and filter a chunk's games. Raises InputError if the chunk is not PGN."""
    settings = task.settings
    chosen = "chess" if settings.untagged_is_chess else task.variant
    try:
        if isinstance(chunk, PositionChunk):
            content = _read_scored_positions(task, chunk, chosen)
        elif task.variant == XIANGQI:
            content = read_xiangqi_chunk(chunk, settings.filters)
        else:
            content = read_chunk(chunk, task.variant, settings.filters, settings.piece_letters, chosen=chosen)
    except NotPgnError as error:
        raise InputError(f"{task.source_name} is not PGN: {error}") from None
    return ParsedChunk(
        digest=chunk.digest,
        content=content,
        keys=GameKeys.of(content.games),
        split_ids=choose_splits(settings, content.move_hashes),
        looks_like=None
        if isinstance(chunk, PositionChunk)
        else lookalike_variant(chunk, task.variant, settings, content),
        score_factor=chunk.fitted_factor if isinstance(chunk, PositionChunk) else None,
    )


def pack_chunk(task: ChunkTask, limit: GameLimit, parsed: ParsedChunk, repeats: Repeats) -> PackedChunk:
    """Make the files of a chunk's games, up to the limit and without the repeats."""
    content = parsed.content
    # A row is an index into `content.games`, the games that the parser kept. A number is an index among all games in
    # the chunk's text, as in `content.reasons`.
    number_of_row = np.flatnonzero(content.reasons == reasons.KEPT)
    reason_codes = content.reasons.copy()
    reason_codes[number_of_row[repeats.is_duplicate]] = reasons.CODES["duplicate"]
    reason_codes[number_of_row[repeats.is_leak]] = reasons.CODES["leak"]
    games_read = _games_within_limit(reason_codes == reasons.KEPT, limit)
    is_within_limit = number_of_row < games_read

    files = {}
    index_entries: dict[str, Array] = {}
    record = ChunkRecord(
        digest=parsed.digest,
        lines=content.lines,
        limited=games_read < len(reason_codes),
        parts=[],
        skipped=_count_skipped(reason_codes[:games_read]),
        problems=None,
        repeats=_add_entry(index_entries, repeats.duplicate_keys[is_within_limit & repeats.is_duplicate]),
        leaks=_add_entry(index_entries, repeats.leak_keys[:, is_within_limit & repeats.is_leak].ravel()),
        looks_like=parsed.looks_like,
        score_factor=parsed.score_factor,
    )

    stored_rows = np.flatnonzero(is_within_limit & ~repeats.is_duplicate & ~repeats.is_leak)
    with_planes = task.planes_layout is not None
    part_size = task.settings.games_per_part or (GAMES_PER_PLANES_PART if with_planes else None)
    for split, indices in divide_into_parts(parsed.split_ids[stored_rows], part_size):
        rows = stored_rows[indices]
        games = content.games.select(rows)
        part_bytes = _part_bytes(task, games)
        part = part_record(split, games, part_bytes, with_planes=with_planes)
        record.parts.append(part)
        files[part.file] = part_bytes
        if not part.chains:  # The keys of chains are seldom needed, and would be a third of a dataset of lone ones.
            index_entries[part.stem] = parsed.keys.index_entry(rows)

    bad_games = [bad_game for number, bad_game in content.bad_games.items() if number < games_read]
    if bad_games:
        listing = json.dumps(bad_games).encode()
        record.problems = f"{BAD_GAMES_FOLDER}/{content_name(listing)}.json"
        files[record.problems] = listing
    return PackedChunk(record=record, files=files, index_entries=index_entries)


def _add_entry(index_entries: dict[str, Array], keys: Array) -> str | None:
    """Add an entry for the key index and return its name, unless there are no keys."""
    if not len(keys):
        return None
    name = content_name(keys.tobytes())
    index_entries[name] = keys
    return name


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
        add_planes(part, games, as_plane_layout(find_layout(task.planes_layout)), task.settings, task.source_name)
    return part.to_bytes()
