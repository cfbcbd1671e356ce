"""The record of a variant's rules. Its fields are the keys of Fairy-Stockfish's `variants.ini`, and mean the same."""

import enum
from dataclasses import dataclass
from typing import NewType

Region = NewType("Region", int)
"""A bitboard, as python-chess has it."""

Letter = NewType("Letter", str)
"""One of PIECE_LETTERS, ANY_LETTER or NO_LETTER."""

Letters = frozenset[str]

PIECE_LETTERS = "pnbrqk"
ANY_LETTER = Letter("*")
NO_LETTER = Letter("-")

EVERYWHERE = Region(2**64 - 1)
NOWHERE = Region(0)


def ranks(*numbers: int) -> Region:
    """Return the squares of these ranks, which count from 1."""
    return Region(sum(0xFF << 8 * (number - 1) for number in numbers))


class GameValue(enum.IntEnum):
    """What an ending means for the side that it befalls. The numbers are those of `outcome`."""

    LOSS = -1
    DRAW = 0
    WIN = 1
    NONE = 2


@dataclass(frozen=True)
class Rules:
    """The defaults are those of chess. A pair has White's value first."""

    pieces: Letters = frozenset(PIECE_LETTERS)
    commoner: bool = False  # Whether the king is an ordinary piece, which can be captured.
    start_fen: str = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"

    castling: bool = True
    castling_king_piece: tuple[Letter, Letter] = (Letter("k"), Letter("k"))
    double_step: bool = True
    double_step_region: tuple[Region, Region] = (ranks(2), ranks(7))
    en_passant_region: tuple[Region, Region] = (EVERYWHERE, EVERYWHERE)
    promotion_region: tuple[Region, Region] = (ranks(8), ranks(1))
    promotion_piece_types: tuple[Letters, Letters] = (frozenset("nbrq"), frozenset("nbrq"))
    mandatory_pawn_promotion: bool = True

    piece_drops: bool = False
    captures_to_hand: bool = False
    drop_loop: bool = False
    drop_checks: bool = True
    drop_region: tuple[Region, Region] = (EVERYWHERE, EVERYWHERE)
    first_rank_pawn_drops: bool = False
    promotion_zone_pawn_drops: bool = False

    check_counting: bool = False
    checking: bool = True
    must_capture: bool = False
    blast_on_capture: bool = False

    extinction_value: GameValue = GameValue.NONE
    extinction_piece_types: Letters = frozenset()
    extinction_piece_count: int = 0
    extinction_opponent_piece_count: int = 0
    extinction_claim: bool = False
    extinction_pseudo_royal: bool = False

    flag_piece: tuple[Letter, Letter] = (ANY_LETTER, ANY_LETTER)
    flag_region: tuple[Region, Region] = (NOWHERE, NOWHERE)
    flag_piece_count: int = 1
    flag_piece_blocked_win: bool = False
    flag_move: bool = False
    flag_piece_safe: bool = False

    stalemate_value: GameValue = GameValue.DRAW
    stalemate_piece_count: bool = False
    checkmate_value: GameValue = GameValue.LOSS
    n_move_rule: int = 50
    n_fold_rule: int = 3
    n_fold_value: GameValue = GameValue.DRAW
    n_fold_value_absolute: bool = False

    # No key sets this. Lichess draws dead positions, lets only a pawn's drop reset the clock, gives an atomic side one
    # king, and lets Black play on in a race even if the step to the last rank would give check.
    as_on_lichess: bool = False
