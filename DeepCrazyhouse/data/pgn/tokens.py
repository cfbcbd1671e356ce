"""A token is a written move, packed into 32 bits. It holds what the text says, so it can be made without a board.

    bits   0-5     6-9          10-13        14-17   18-21       22
    field  target  origin file  origin rank  piece   promotion   drop

An origin file, origin rank or piece that the text leaves out is NOT_WRITTEN. For example, "Nbd2" has a piece and an
origin file, but no origin rank. A move without a promotion has NORMAL there. Tokens without a target are negative.
"""

from crazyengine.jit import inline

NOT_A_MOVE = -1
"""The text is something else, such as a word of prose. This token is never stored."""
UNREADABLE = -2
"""The text looks like a move but cannot be read. It makes its game illegal."""
NULL_MOVE = -3
CASTLE_SHORT = -4
CASTLE_LONG = -5

NOT_WRITTEN = 8

_TARGET_MASK = 63
FIELD_MASK = 15
_FILE_SHIFT = 6
_RANK_SHIFT = 10
PIECE_SHIFT = 14
_PROMOTION_SHIFT = 18
DROP_FLAG = 1 << 22
"""This is the highest bit, so a token is a drop exactly if it is at least DROP_FLAG."""


@inline
def make_token(target: int, file: int, rank: int, piece: int, promotion: int) -> int:
    return target | file << _FILE_SHIFT | rank << _RANK_SHIFT | piece << PIECE_SHIFT | promotion << _PROMOTION_SHIFT


@inline
def written_target(token: int) -> int:
    return token & _TARGET_MASK


@inline
def written_file(token: int) -> int:
    return (token >> _FILE_SHIFT) & FIELD_MASK


@inline
def written_rank(token: int) -> int:
    return (token >> _RANK_SHIFT) & FIELD_MASK


@inline
def written_piece(token: int) -> int:
    return (token >> PIECE_SHIFT) & FIELD_MASK


@inline
def written_promotion(token: int) -> int:
    return (token >> _PROMOTION_SHIFT) & FIELD_MASK
