"""CrazyAra's `filter_pgn`, which picks the games that a conversion would keep, but writes nothing."""

import io
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from DeepCrazyhouse.data.convert.chunk_task import games_within_limit, read_chunk_games
from DeepCrazyhouse.data.convert.conversion import CHUNK_BYTES
from DeepCrazyhouse.data.convert.request import ConversionRequest
from DeepCrazyhouse.data.convert.source_chunks import SourceChunks, detect_variant
from DeepCrazyhouse.data.games import RESULTS, Games
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.store.dump import game_texts
from DeepCrazyhouse.data.store.game_keys import KeySet, game_keys


class GameSelection(NamedTuple):
    """The games that were picked from one file. The fields are in CrazyAra's order."""

    pgn_texts: list[io.StringIO]
    games: int
    # These three have an entry for each part that the games would fill.
    white_wins: list[int]
    black_wins: list[int]
    draws: list[int]


def select_games(request: ConversionRequest, source: Source) -> GameSelection:
    pgn_texts: list[io.StringIO] = []
    results: list[int] = []
    for games in _kept_games(request, source):
        pgn_texts += [io.StringIO(text) for text in game_texts(games)]
        results += games.results.tolist()
    part_size = request.settings.games_per_part or max(len(results), 1)
    results_by_part = [results[start : start + part_size] for start in range(0, len(results), part_size)]
    return GameSelection(
        pgn_texts=pgn_texts,
        games=len(pgn_texts),
        white_wins=[part.count(RESULTS["1-0"]) for part in results_by_part],
        black_wins=[part.count(RESULTS["0-1"]) for part in results_by_part],
        draws=[part.count(RESULTS["1/2-1/2"]) for part in results_by_part],
    )


def _kept_games(request: ConversionRequest, source: Source) -> Iterator[Games]:
    """Yield the kept games of each chunk, until the limit is reached."""
    chunks = SourceChunks(source, CHUNK_BYTES["games"])
    variant = request.variant or detect_variant([chunks])
    settings = request.settings_for(variant)
    seen_keys = KeySet()
    is_kept_so_far = np.zeros(0, bool)  # an entry for each game in the file's text, up to the current chunk
    games_yielded = 0
    for chunk in chunks:
        content = read_chunk_games(chunk, variant, settings)
        is_kept = content.reasons == reasons.KEPT
        rows = np.arange(len(content.games))
        if request.unique:
            is_new = ~seen_keys.add_and_find_duplicates(game_keys(content.games))
            is_kept[np.flatnonzero(is_kept)] = is_new
            rows = rows[is_new]
        is_kept_so_far = np.concatenate([is_kept_so_far, is_kept])
        games_read = games_within_limit(is_kept_so_far, request.limit)
        games_kept = int(np.count_nonzero(is_kept_so_far[:games_read]))
        yield content.games.select(rows[: games_kept - games_yielded])
        games_yielded = games_kept
        if games_read < len(is_kept_so_far):
            return
