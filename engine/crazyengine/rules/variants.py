"""The variants. A new one needs a row here and its branches in movegen, play and outcome."""

import contextlib
from dataclasses import dataclass

import chess
import chess.variant

from crazyengine.errors import InputError, unknown_name
from crazyengine.jit import constant, inline
from crazyengine.rules.position import BLACK, KING, Position

# In the order of CrazyAra's variant planes. From ANTICHESS on, a side may lack a king.
CHESS, CRAZYHOUSE, KING_OF_THE_HILL, THREE_CHECK, ANTICHESS, ATOMIC, HORDE, RACING_KINGS = map(constant, range(8))

ALL_VARIANTS = "all"  # what a dataset or network has in place of a variant, if it holds or plays all of VARIANTS
XIANGQI = "xiangqi"  # it is learnt, but the kernels have no rules for it
NOT_PLAYED = "Xiangqi can be converted, trained, evaluated, exported and quantized, but not played."


@dataclass(frozen=True)
class Variant:
    name: str  # python-chess's UCI name
    code: int  # what kernels find in Position.variant
    board_class: type[chess.Board]


VARIANTS = {
    name: Variant(name, code, chess.variant.find_variant(name))
    for name, code in {
        "chess": CHESS,
        "crazyhouse": CRAZYHOUSE,
        "kingofthehill": KING_OF_THE_HILL,
        "3check": THREE_CHECK,
        "antichess": ANTICHESS,
        "atomic": ATOMIC,
        "horde": HORDE,
        "racingkings": RACING_KINGS,
    }.items()
}


def variant_name(name: str) -> str:
    """A key of VARIANTS, ALL_VARIANTS or XIANGQI, from any of python-chess's spellings."""
    if "960" in name:
        raise InputError("Chess960 is a property of a game, not a variant: use 'chess'.")
    usual, known = name.lower(), [*VARIANTS, ALL_VARIANTS, XIANGQI]
    with contextlib.suppress(ValueError):
        usual = str(chess.variant.find_variant(name).uci_variant)
    if usual not in known:
        raise unknown_name("variant", name, known)
    return usual


def playable_variants(name: str) -> list[Variant]:
    """The variants that a name stands for. Raises InputError for xiangqi."""
    if (name := variant_name(name)) == XIANGQI:
        raise InputError(NOT_PLAYED)
    return list(VARIANTS.values()) if name == ALL_VARIANTS else [VARIANTS[name]]


def covers(whole: str, variant: str) -> bool:
    """Whether a network or dataset for `whole` is for `variant` too."""
    return whole == variant or (whole == ALL_VARIANTS and variant in VARIANTS)


def variant_of(board: chess.Board) -> Variant:
    return VARIANTS[variant_name(str(board.uci_variant))]


@inline
def has_pockets(p: Position) -> bool:
    return p.variant == CRAZYHOUSE


@inline
def has_standard_rules(p: Position) -> bool:
    """Whether pieces move and games end as in chess. The quick paths ask this first."""
    return p.variant <= CRAZYHOUSE


@inline
def has_king(p: Position, color: int) -> bool:
    """One that can be checked."""
    return p.variant != ANTICHESS and p.pieces[KING] & p.colors[color] != 0


@inline
def is_flipped(p: Position) -> bool:
    """Whether planes and policy show the board upside down. In racing kings both sides run upwards."""
    return p.side == BLACK and p.variant != RACING_KINGS
