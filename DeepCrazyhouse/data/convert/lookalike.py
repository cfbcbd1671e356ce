"""Noticing when games without a Variant tag belong to another variant than the dataset's.

Either they have shown that variant and were skipped, or many of them are illegal while its rules allow them.
"""

import numpy as np

from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.reader import ChunkGames, legal_games
from DeepCrazyhouse.data.pgn.scanned_chunk import ScannedChunk
from DeepCrazyhouse.data.store.manifest import ConversionSettings

_MIN_GAMES = 3  # fewer games than this prove nothing

_SUSPICIOUS_ILLEGAL_SHARE = 0.02
_GAMES_TRIED = 300  # this many games are read under the rules of every variant
_MIN_SHARE_MADE_LEGAL = 0.75


def lookalike_variant(chunk: Chunk, variant: str, settings: ConversionSettings, content: ChunkGames) -> str | None:
    """Return the other variant that a chunk's untagged games seem to belong to, or None if there is no clear sign."""
    if variant not in VARIANTS:
        return None
    illegal_games = np.count_nonzero(content.reasons == reasons.ILLEGAL_MOVE)
    if illegal_games >= max(_MIN_GAMES, _SUSPICIOUS_ILLEGAL_SHARE * len(content.games)):
        return _variant_with_more_legal_games(chunk, variant, settings) or content.untagged_variant
    return content.untagged_variant


def _first_games(chunk: Chunk, count: int) -> Chunk:
    scanned = ScannedChunk(chunk, count + 1)
    if len(scanned.games) <= count:
        return chunk
    end = scanned.games["start"][-1]
    return Chunk(chunk.text[:end], at_end=True)


def _variant_with_more_legal_games(chunk: Chunk, variant: str, settings: ConversionSettings) -> str | None:
    """Return the variant whose rules allow most of the first untagged games that are illegal in `variant`."""
    sample = _first_games(chunk, _GAMES_TRIED)
    is_untagged = ScannedChunk(sample).column("Variant").value_ids == 0
    is_legal = {name: legal_games(sample, name, settings.piece_letters)[is_untagged] for name in VARIANTS}
    # Chess wins a tie.
    best = max(is_legal, key=lambda name: (np.count_nonzero(is_legal[name]), name == "chess"))
    was_illegal = ~is_legal[variant]
    made_legal = np.count_nonzero(is_legal[best] & was_illegal)
    is_clear = made_legal >= max(_MIN_GAMES, _MIN_SHARE_MADE_LEGAL * np.count_nonzero(was_illegal))
    return best if is_clear else None
