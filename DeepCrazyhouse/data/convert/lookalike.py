"""Noticing when games without a Variant tag belong to another variant than the one they were read as.

There are two signs. Many games may be illegal, while another variant's rules allow them. Or, in a crazyhouse dataset,
many long games may have no drop.
"""

import numpy as np

from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.reader import ChunkGames, read_chunk
from DeepCrazyhouse.data.pgn.scanned_chunk import ScannedChunk
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.data.store.manifest import ConversionSettings

_MIN_GAMES = 3  # fewer games than this prove nothing

_SUSPICIOUS_ILLEGAL_SHARE = 0.02
_GAMES_TRIED = 300  # this many games are read under the rules of every variant
_MIN_SHARE_MADE_LEGAL = 0.75

_LONG_GAME_PLIES = 30  # hardly any crazyhouse game lasts so long without a drop
_PLIES_PAST_THE_OPENING = 12
_SUSPICIOUS_DROPLESS_SHARE = 0.2
_SQUARE_BITS = 6
_SQUARE_MASK = 63


def lookalike_variant(chunk: Chunk, variant: str, settings: ConversionSettings, content: ChunkGames) -> str | None:
    """Return the other variant that a chunk's untagged games seem to belong to, or None if there is no clear sign."""
    if variant not in VARIANTS:
        return None
    illegal_games = np.count_nonzero(content.reasons == reasons.ILLEGAL_MOVE)
    if illegal_games >= max(_MIN_GAMES, _SUSPICIOUS_ILLEGAL_SHARE * len(content.games)):
        better_variant = _variant_with_more_legal_games(chunk, variant, settings)
        if better_variant:
            return better_variant
    if variant == "crazyhouse" and _too_many_lack_drops(content.games):
        return "chess"
    return None


def _first_games(chunk: Chunk, count: int) -> Chunk:
    scanned = ScannedChunk(chunk, count + 1)
    if len(scanned.games) <= count:
        return chunk
    end = scanned.games["start"][-1]
    return Chunk(chunk.text[:end], at_end=True)


def _variant_with_more_legal_games(chunk: Chunk, variant: str, settings: ConversionSettings) -> str | None:
    """Return the variant whose rules allow most of the first untagged games that are illegal in `variant`."""
    sample = _first_games(chunk, _GAMES_TRIED)
    tag_indices, _ = ScannedChunk(sample).column("Variant")
    is_untagged = tag_indices == 0
    if not is_untagged.any():
        return None
    reason_codes = {
        name: read_chunk(sample, name, settings.filters, settings.piece_letters).reasons[is_untagged]
        for name in VARIANTS
    }
    is_kept = {name: codes == reasons.KEPT for name, codes in reason_codes.items()}
    # Chess wins a tie.
    best = max(is_kept, key=lambda name: (np.count_nonzero(is_kept[name]), name == "chess"))
    was_illegal = np.isin(reason_codes[variant], [reasons.ILLEGAL_MOVE, reasons.CODES["bad_fen"]])
    made_legal = np.count_nonzero(is_kept[best] & was_illegal)
    is_clear = made_legal >= max(_MIN_GAMES, _MIN_SHARE_MADE_LEGAL * np.count_nonzero(was_illegal))
    return best if is_clear else None


def _too_many_lack_drops(games: Games) -> bool:
    """Return whether games that were read as crazyhouse look like chess.

    The moves of a chess game are all legal in crazyhouse, so only the lack of drops gives such a game away.
    """
    if not len(games):
        return False
    # A drop is a move whose two squares are the same.
    origins = games.moves & _SQUARE_MASK
    targets = (games.moves >> _SQUARE_BITS) & _SQUARE_MASK
    is_drop = origins == targets
    has_drop = np.logical_or.reduceat(is_drop, starts_of(games.lengths))
    is_long = games.lengths >= _LONG_GAME_PLIES
    # If no game at all has a drop, shorter games count too.
    is_past_the_opening = games.lengths >= _PLIES_PAST_THE_OPENING
    if not has_drop.any() and np.count_nonzero(is_past_the_opening) >= _MIN_GAMES:
        is_long = is_past_the_opening
    dropless_games = games.select(np.flatnonzero(is_long & ~has_drop))
    untagged = sum(b"[variant " not in tags.lower() for tags in dropless_games.tag_sections())
    return bool(untagged > _SUSPICIOUS_DROPLESS_SHARE * np.count_nonzero(is_long))
