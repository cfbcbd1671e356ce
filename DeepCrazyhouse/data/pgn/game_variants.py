"""The one rule that decides which variant a game or a position belongs to. The first of these that applies counts:

1. The Variant tag.
2. A drop, or a FEN with a pocket or a check counter.
3. An Event tag in which a server names the variant, such as "rated crazyhouse match".
4. Crazyhouse, for the few short games without a drop in an event whose other games are crazyhouse.
5. The variant that the user has chosen, or chess. A game with moves is never crazyhouse by choice alone, since every
   game of chess is legal in crazyhouse too, and only its lack of drops gives it away.

If the user has chosen a variant beyond those of Lichess, only a tag can say that a game is not of that one.
"""

from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array
from crazyengine.rules.lookup import find_variant
from crazyengine.rules.variant_signs import shown_variant
from crazyengine.rules.variants import VARIANTS, is_designed
from DeepCrazyhouse.data.pgn.scanned_chunk import ScannedChunk, TagColumn
from DeepCrazyhouse.data.pgn.variant_tags import UNTAGGED, may_name_variant, read_variant_tag, variant_of_event
from DeepCrazyhouse.progress import log

_UNDECIDED = ""
# Of 4,466 real crazyhouse games, 14 have no drop, and the longest of those has 29 half-moves.
_MAX_PLIES_WITHOUT_A_DROP = 30
_MAX_SHARE_WITHOUT_A_DROP = 0.1


class GameVariants(NamedTuple):
    """The variant of each game of a chunk, and how it is known."""

    tags: TagColumn  # the Variant tags
    names: Array  # a variant's name, or UNKNOWN for a tag that is not understood
    is_tagged: Array
    is_assumed: Array  # whether the game showed nothing, so that the last step of the rule decided
    chess960: Array  # whether the game is tagged as Chess960


def find_variants(scanned: ScannedChunk, chosen: str = "chess") -> GameVariants:
    """Return the variant of each game. If the user has `chosen` all variants, that counts as chess."""
    games = scanned.games
    if is_designed(chosen):
        find_variant(chosen)  # From now on this process knows the name in a tag.
    tags = scanned.column("Variant")
    by_tag = tags.apply(lambda value: read_variant_tag(value).name)
    is_tagged = by_tag != UNTAGGED
    chess960 = tags.apply(lambda value: read_variant_tag(value).chess960)
    if is_designed(chosen):
        names = np.where(is_tagged, by_tag, chosen)
        return GameVariants(tags=tags, names=names, is_tagged=is_tagged, is_assumed=~is_tagged, chess960=chess960)

    fens = scanned.column("FEN", wanted=~is_tagged)
    by_fen = fens.apply(lambda fen: shown_variant(fen) or _UNDECIDED)
    by_fen_and_drop = fens.apply(lambda fen: shown_variant(fen, has_drop=True))
    names = np.select([is_tagged, games["has_drop"] != 0], [by_tag, by_fen_and_drop], by_fen)

    # Tournament games have thousands of events, and decoding those would add a twentieth to a conversion's time.
    needs_events = (names == "crazyhouse").any() or may_name_variant(scanned.joined_values("Event"))
    events = scanned.column("Event", wanted=~is_tagged & needs_events)
    by_event = events.apply(lambda event: variant_of_event(event) or _UNDECIDED)
    names = np.where(names == _UNDECIDED, by_event, names)

    is_among_crazyhouse = _is_among_crazyhouse(events, names, games["plies"], is_tagged)
    names = np.where(is_among_crazyhouse, "crazyhouse", names)

    is_assumed = names == _UNDECIDED
    by_choice = fens.apply(lambda fen: fen_variant(fen, chosen))
    by_choice = np.where((by_choice == "crazyhouse") & (games["plies"] > 0), "chess", by_choice)
    return GameVariants(
        tags=tags,
        names=np.where(is_assumed, by_choice, names),
        is_tagged=is_tagged,
        is_assumed=is_assumed,
        chess960=chess960,
    )


def _is_among_crazyhouse(events: TagColumn, names: Array, plies: Array, is_tagged: Array) -> Array:
    """Return which undecided games belong to an event whose undecided games are all short, and rare beside crazyhouse.

    Tagged games do not count, since whoever tagged them would have tagged the other crazyhouse games too.
    """

    def count_by_event(is_counted: Array) -> Array:
        return np.bincount(events.value_ids[is_counted], minlength=len(events.values))

    is_undecided = names == _UNDECIDED
    crazyhouse_games = count_by_event((names == "crazyhouse") & ~is_tagged)
    are_rare = count_by_event(is_undecided) <= _MAX_SHARE_WITHOUT_A_DROP * crazyhouse_games
    are_short = count_by_event(is_undecided & (plies > _MAX_PLIES_WITHOUT_A_DROP)) == 0
    is_among_crazyhouse: Array = is_undecided & (are_rare & are_short)[events.value_ids]
    return is_among_crazyhouse


def fen_variant(fen: str, chosen: str = "chess") -> str:
    """Return the variant that a FEN shows, else the `chosen` one if that can have these pieces, else chess."""
    if is_designed(chosen):
        return chosen
    pieces = fen.strip().partition(" ")[0]
    has_both_kings = "K" in pieces and "k" in pieces
    has_pawns = "p" in pieces.lower()
    is_impossible = (chosen == "horde" and has_both_kings) or (chosen == "racingkings" and has_pawns)
    return shown_variant(fen) or (chosen if chosen in VARIANTS and not is_impossible else "chess")


def apparent_variant(fen: str, expected: str) -> str:
    """Return the variant that a FEN seems to be written for, which is `expected` only if it is in that one's style."""
    castling_rights = "".join(fen.split()[2:3])
    has_castling_rights = castling_rights not in ("", "-")
    is_in_other_style = expected in ("crazyhouse", "3check") or (expected == "antichess" and has_castling_rights)
    return fen_variant(fen, "chess" if is_in_other_style else expected)


def warn_if_other_variant(file: str, apparent_variants: list[str], expected: str) -> None:
    """Warn if none of a file's entries looks like the variant that is played."""
    if apparent_variants and expected not in apparent_variants:
        commonest = max(sorted(set(apparent_variants)), key=apparent_variants.count)
        log.warning("%s looks like %s, but is read as %s.", file, commonest, expected)
