"""The kinds of input planes. A block is a run of planes of one kind.

Every plane holds one number on a set of squares, and zero elsewhere. "We" are the side to move. Where a block has
planes for both sides, ours come first. Planes for piece types are in the order P N B R Q K.
"""

from dataclasses import dataclass
from typing import Protocol

from crazyengine.jit import constant
from crazyengine.jit.records import record_dtype

PIECES = constant(0)  # Six planes for each side.
REPEATED = constant(1)  # Whether the position has occurred before. A second plane stays empty, as in CrazyAra's engine.
POCKETS = constant(2)  # For each side, the numbers of P N B R Q in hand.
PROMOTED = constant(3)  # For each side, the pieces that were pawns.
EN_PASSANT = constant(4)
WHITE_TO_MOVE = constant(5)
MOVE_NUMBER = constant(6)
CASTLING_SIDES = constant(7)  # For each side, whether it may castle on the king side, and on the queen side.
CASTLING_ROOKS = constant(8)  # The rooks of both sides that may castle.
HALFMOVE_CLOCK = constant(9)
CHESS960 = constant(10)
LAST_MOVES = constant(11)  # The origin and the target of each move, newest first.
SIDES = constant(12)  # For each side, all its pieces.
CHECKERBOARD = constant(13)  # The squares that look light to the network.
MATERIAL_LEAD = constant(14)  # Our number of P N B R Q minus theirs. A sixth plane counts kings.
OPPOSITE_BISHOPS = constant(15)
CHECKERS = constant(16)  # The pieces that give check.
MATERIAL = constant(17)  # Our number of P N B R Q. A sixth plane counts kings.
ATTACKS = constant(18)  # For each side, what P N B R Q K, any piece, and two or more attack. Then the pieces en prise.
CHECK_SQUARES = constant(19)  # The squares from which our P N B R would give check. With eight planes, theirs too.
KING_BLOCKERS = constant(20)  # For each side, the pieces that stand alone between its king and an enemy slider.
OUR_HALF = constant(21)
CHECKS_GIVEN = constant(22)  # For each side in three-check, whether it has given at least one check, and at least two.
VARIANT = constant(23)  # One plane for each variant, in the order of their codes.
CHECKING_MOVES = constant(24)  # The origins and the targets of the moves that give check.
MOBILITY = constant(25)  # The number of legal moves.
EMPTY = constant(26)
EXCHANGES = constant(27)  # See `tactics.write_exchanges`.
THREATS = constant(28)  # See `tactics.write_threats`.
PAWN_STRUCTURE = constant(29)  # See `tactics.write_pawn_structure`.


@dataclass(frozen=True)
class Block:
    """Planes of one kind. Datasets store them as integers, and the network gets those divided by `divisor`."""

    kind: int
    planes: int = 1
    divisor: int = 1
    square_root: bool = False  # Whether the network gets the square root of the quotient.


class PlacedBlock(Protocol):
    """A block with its place among a layout's channels: one element of an array of PLACED_BLOCK."""

    kind: int
    channel: int  # The channel of its first plane.
    planes: int


PLACED_BLOCK = record_dtype(PlacedBlock)
