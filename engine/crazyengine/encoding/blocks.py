"""The kinds of input planes. Every plane is one number on a set of squares, and zero elsewhere.

"Ours" is the side to move. Where a block covers both sides, ours comes first.
"""

from dataclasses import dataclass

from crazyengine.jit import constant

(
    PIECES,  # P N B R Q K
    REPEATED,  # the position stood before; a second plane stays empty, as in CrazyAra's engine
    POCKETS,  # P N B R Q in hand
    PROMOTED,
    EN_PASSANT,
    WHITE_TO_MOVE,
    MOVE_NUMBER,
    CASTLING_SIDES,  # king side, queen side
    CASTLING_ROOKS,
    CLOCK,
    CHESS960,
    LAST_MOVES,  # origin and target, newest first
    SIDES,
    CHEQUER,
    MATERIAL_LEAD,  # P N B R Q, and with six planes K
    OPPOSITE_BISHOPS,
    CHECKERS,
    MATERIAL,  # our P N B R Q
    ATTACKS,  # per side: by P N B R Q K, by any piece, by two or more; last, the pieces that are en prise
    CHECK_SQUARES,  # where our P N B R would give check; with eight planes, theirs too
    KING_SHIELDS,  # pieces that stand alone between a king and a slider
    OUR_HALF,
    CHECKS_GIVEN,  # in three-check, per side: one or more, two or more
    VARIANT,  # one plane each, by its code
    CHECKING_MOVES,  # their origins and targets
    MOBILITY,  # the number of legal moves
    EMPTY,
    EXCHANGES,  # tactics.py describes these three
    THREATS,
    PAWN_STRUCTURE,
) = map(constant, range(30))


@dataclass(frozen=True)
class Block:
    """`planes` planes of one kind. The network gets the stored integer over `divisor`, or the root of that."""

    kind: int
    planes: int = 1
    divisor: int = 1
    root: bool = False
