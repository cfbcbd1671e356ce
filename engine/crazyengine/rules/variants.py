"""The variants. A new one needs a row here and its branches in movegen, play and outcome."""

from dataclasses import dataclass

import chess
import chess.variant

from crazyengine.errors import InputError, unknown_name
from crazyengine.jit import constant, inline
from crazyengine.rules.position import Position

CHESS, CRAZYHOUSE = map(constant, range(2))


@dataclass(frozen=True)
class Variant:
    name: str  # python-chess's UCI name
    code: int  # what kernels find in Position.variant
    board_class: type[chess.Board]


VARIANTS = {
    variant.name: variant
    for variant in (
        Variant("chess", CHESS, chess.Board),
        Variant("crazyhouse", CRAZYHOUSE, chess.variant.CrazyhouseBoard),
    )
}


def find_variant(name: str) -> Variant:
    if name.lower() in VARIANTS:
        return VARIANTS[name.lower()]
    if "960" in name:
        raise InputError("Chess960 is a property of a game, not a variant: use 'chess'.")
    raise unknown_name("variant", name, VARIANTS)


def variant_of(board: chess.Board) -> Variant:
    return find_variant(str(board.uci_variant))


@inline
def has_pockets(p: Position) -> bool:
    return p.variant == CRAZYHOUSE
