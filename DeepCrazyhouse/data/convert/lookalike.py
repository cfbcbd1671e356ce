"""Telling when games without a Variant tag are not of the variant that they were read as."""

import numpy as np

from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.reader import ChunkGames, read_chunk
from DeepCrazyhouse.data.pgn.scanned_chunk import ScannedChunk
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.data.store.manifest import ConversionSettings

_PLIES_BEFORE_A_DROP = 30  # hardly any crazyhouse game lasts so long without one
_PLIES_PAST_THE_OPENING = 12
_FEWEST_GAMES = 3
_SUSPICIOUS_SHARE = 0.2  # of long games without a drop
_SUSPICIOUS_ILLEGAL_SHARE = 0.02
_GAMES_TRIED = 300


def _lack_drops(games: Games) -> bool:
    """Every chess game is legal in crazyhouse but for its mate, so only the missing drops give it away."""
    if not len(games):
        return False
    is_drop = games.moves & 63 == games.moves >> 6 & 63
    has_drop = np.logical_or.reduceat(is_drop, starts_of(games.lengths))
    is_telling = games.lengths >= _PLIES_BEFORE_A_DROP
    if not has_drop.any() and np.count_nonzero(games.lengths >= _PLIES_PAST_THE_OPENING) >= _FEWEST_GAMES:
        is_telling = games.lengths >= _PLIES_PAST_THE_OPENING
    suspects = games.select(np.flatnonzero(is_telling & ~has_drop))
    untagged = sum(b"[variant " not in tags.lower() for tags in suspects.tag_sections())
    return bool(untagged > _SUSPICIOUS_SHARE * np.count_nonzero(is_telling))


def _better_rules(chunk: Chunk, variant: str, recipe: ConversionSettings) -> str | None:
    """The variant under whose rules far more of the first untagged games are legal."""
    scanned = ScannedChunk(chunk, _GAMES_TRIED + 1)
    is_whole = len(scanned.games) <= _GAMES_TRIED
    sample = chunk if is_whole else Chunk(chunk.text[: scanned.games["start"][-1]], True)
    scanned = ScannedChunk(sample)
    tag_ids, _ = scanned.column("Variant")
    untagged = tag_ids == 0
    if not untagged.any():
        return None
    codes = {
        name: read_chunk(sample, name, recipe.filters, recipe.piece_letters).reasons[untagged] for name in VARIANTS
    }
    is_bad = np.isin(codes[variant], [reasons.ILLEGAL_MOVE, reasons.CODES["bad_fen"]])
    # Chess comes first, and so wins a tie.
    best = max(codes, key=lambda name: (np.count_nonzero(codes[name] == reasons.KEPT), name == "chess"))
    mended = np.count_nonzero(codes[best][is_bad] == reasons.KEPT)
    is_clear = mended >= max(_FEWEST_GAMES, 0.75 * np.count_nonzero(is_bad))
    return best if is_clear else None


def lookalike(chunk: Chunk, variant: str, recipe: ConversionSettings, reading: ChunkGames) -> str | None:
    """The other variant that a chunk's untagged games seem to be of, if that can be told."""
    if variant not in VARIANTS:
        return None
    illegal = np.count_nonzero(reading.reasons == reasons.ILLEGAL_MOVE)
    is_suspicious = illegal >= max(_FEWEST_GAMES, _SUSPICIOUS_ILLEGAL_SHARE * len(reading.games))
    if is_suspicious and (better := _better_rules(chunk, variant, recipe)):
        return better
    return "chess" if variant == "crazyhouse" and _lack_drops(reading.games) else None
