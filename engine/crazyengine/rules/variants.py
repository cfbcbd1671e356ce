"""The variants. A new one needs a code, a name in VARIANT_NAMES, and branches in `movegen`, `play` and `outcome`."""

import contextlib
from dataclasses import dataclass

import chess
import chess.variant

from crazyengine.errors import InputError, unknown_name
from crazyengine.jit import constant, inline
from crazyengine.model_paths import VARIANT_NAMES, without_alias
from crazyengine.rules.position import BLACK, KING, Position, pieces_of

# The codes follow the order of CrazyAra's variant planes. `has_standard_rules` and `may_lack_king` rely on it too.
CHESS = constant(0)
CRAZYHOUSE = constant(1)
KING_OF_THE_HILL = constant(2)
THREE_CHECK = constant(3)
ANTICHESS = constant(4)
ATOMIC = constant(5)
HORDE = constant(6)
RACING_KINGS = constant(7)

CHECKS_TO_WIN = 3  # In three-check.

ALL_VARIANTS = "all"  # A dataset or network names this as its variant if it is for every one of VARIANTS.
XIANGQI = "xiangqi"  # Networks can learn xiangqi, but the kernels have no rules for it.
NOT_PLAYED = "Xiangqi can be converted, trained, evaluated, exported and quantized, but not played."


@dataclass(frozen=True)
class Variant:
    name: str  # python-chess's UCI name.
    code: int  # The value of `Position.variant`.
    board_class: type[chess.Board]


VARIANTS = {name: Variant(name, code, chess.variant.find_variant(name)) for code, name in enumerate(VARIANT_NAMES)}
VARIANTS_WITHOUT_CHESS960 = ("horde", "racingkings")


def variant_name(name: str) -> str:
    """Turn any of python-chess's spellings into a key of VARIANTS, or into ALL_VARIANTS or XIANGQI.

    Raises InputError for an unknown name.
    """
    if "960" in name:
        raise InputError("Chess960 is a property of a game, not a variant: use 'chess'.")
    canonical = name.lower()
    with contextlib.suppress(ValueError):
        canonical = str(chess.variant.find_variant(name).uci_variant)
    canonical = without_alias(canonical)
    known = [*VARIANTS, ALL_VARIANTS, XIANGQI]
    if canonical not in known:
        raise unknown_name("variant", name, known)
    return canonical


def playable_variants(name: str) -> list[Variant]:
    """The variants that a name stands for. Raises InputError for xiangqi."""
    canonical = variant_name(name)
    if canonical == XIANGQI:
        raise InputError(NOT_PLAYED)
    if canonical == ALL_VARIANTS:
        return list(VARIANTS.values())
    return [VARIANTS[canonical]]


def covers(made_for: str, variant: str) -> bool:
    """Whether a network or dataset that was made for one variant, or for ALL_VARIANTS, serves for `variant`."""
    return made_for == variant or (made_for == ALL_VARIANTS and variant in VARIANTS)


def variant_of(board: chess.Board) -> Variant:
    return VARIANTS[variant_name(str(board.uci_variant))]


@inline
def has_pockets(position: Position) -> bool:
    return position.variant == CRAZYHOUSE


@inline
def has_standard_rules(position: Position) -> bool:
    """Whether pieces move and games end as in chess, drops aside. Chess and crazyhouse take faster paths."""
    return position.variant <= CRAZYHOUSE


@inline
def can_lose_by_own_move(position: Position) -> bool:
    """Whether a side can be forced to make the move that loses the game."""
    return position.variant == ANTICHESS


@inline
def may_lack_king(position: Position) -> bool:
    """Whether the variant is one in which `has_king` may be false for a side."""
    return position.variant >= ANTICHESS


@inline
def has_king(position: Position, color: int) -> bool:
    """Whether a side has a king that can be checked. In antichess the king is an ordinary piece."""
    return position.variant != ANTICHESS and pieces_of(position, color, KING) != 0


@inline
def is_flipped(position: Position) -> bool:
    """Whether planes and policy show the board upside down.

    They do so for Black, except in racing kings, where both sides run up the board.
    """
    return position.side == BLACK and position.variant != RACING_KINGS
