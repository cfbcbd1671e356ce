"""Finding the legal move that a token means in a position.

The token narrows the origins and the target to two bitboards, and only the moves between those are generated. That is
several times faster than generating all moves and comparing each with the text.
"""

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.bitboards import ALL_SQUARES, BACK_RANKS, FILE_A, RANK_1, bit, lsb, popcount
from crazyengine.rules.movegen import legal_moves_between, legal_origins
from crazyengine.rules.moves import (
    CASTLE,
    NO_MOVE,
    NORMAL,
    castled_king,
    dropped_piece,
    kind_of,
    origin_of,
    pack_move,
    target_of,
)
from crazyengine.rules.position import KING, PAWN, Position, occupied
from crazyengine.rules.table import has_standard_rules
from DeepCrazyhouse.data.pgn.tokens import (
    CASTLE_LONG,
    CASTLE_SHORT,
    DROP_FLAG,
    NOT_WRITTEN,
    written_file,
    written_piece,
    written_promotion,
    written_rank,
    written_target,
)

_ANY_TARGET = -1


@kernel
def _find_castling(position: Position, origins: int, target: int, is_long: bool, scratch: Array) -> int:
    """Return the castling on one side, or NO_MOVE. A written `target` must be the king's new square or the rook's."""
    for i in range(legal_moves_between(position, origins & position.pieces[KING], position.castling, scratch)):
        move = int(scratch[i])
        king = origin_of(move)
        rook = target_of(move)
        is_kings_double_step = target == castled_king(king, rook) and abs(target - king) >= 2
        target_fits = target == _ANY_TARGET or target == rook or is_kings_double_step
        if kind_of(move) == CASTLE and (rook < king) == is_long and target_fits:
            return move
    return NO_MOVE


@inline
def _possible_origins(position: Position, token: int) -> int:
    """Return the bitboard of the pieces that fit a token that is no drop."""
    file = written_file(token)
    rank = written_rank(token)
    piece = written_piece(token)
    files = ALL_SQUARES if file == NOT_WRITTEN else FILE_A << file
    ranks = ALL_SQUARES if rank == NOT_WRITTEN else RANK_1 << 8 * rank
    if piece != NOT_WRITTEN:
        return files & ranks & position.pieces[piece]
    if file != NOT_WRITTEN and rank != NOT_WRITTEN:  # UCI notation names no piece.
        return files & ranks & occupied(position)
    if file == NOT_WRITTEN:  # A pawn stays on its file unless the text names another.
        files = FILE_A << (written_target(token) & 7)
    return files & ranks & position.pieces[PAWN]


@inline
def resolve_token(position: Position, token: int, scratch: Array) -> int:
    """Return the only legal move that fits a token, or NO_MOVE. `scratch` must have room for MAX_MOVES."""
    if token < 0:
        if token == CASTLE_SHORT or token == CASTLE_LONG:
            return _find_castling(position, ALL_SQUARES, _ANY_TARGET, token == CASTLE_LONG, scratch)
        return NO_MOVE

    target = written_target(token)
    is_drop = token >= DROP_FLAG
    if is_drop:
        # A drop is encoded as a move from its target to its target, with the dropped piece as its kind.
        origins = bit(target)
        kind = PAWN if written_piece(token) == NOT_WRITTEN else written_piece(token)
    else:
        origins = _possible_origins(position, token)
        kind = written_promotion(token)

    # Most moves are plain ones, which need no list of moves.
    may_promote = kind != NORMAL or (bit(target) & BACK_RANKS != 0 and origins & position.pieces[PAWN] != 0)
    if has_standard_rules(position) and not (is_drop or may_promote or target == position.en_passant):
        movers = legal_origins(position, origins, target)
        if popcount(movers) == 1:
            return pack_move(lsb(movers), target, NORMAL)

    found = NO_MOVE
    for i in range(legal_moves_between(position, origins, bit(target), scratch)):
        move = int(scratch[i])
        if (dropped_piece(move) if is_drop else kind_of(move)) == kind:
            if found != NO_MOVE:
                return NO_MOVE  # The text is ambiguous.
            found = move

    has_whole_origin = written_file(token) != NOT_WRITTEN and written_rank(token) != NOT_WRITTEN
    if found == NO_MOVE and has_whole_origin and kind == NORMAL:
        # Castling may be written as a king's move, such as "e1g1" or "e1h1".
        is_long = (target & 7) < written_file(token)
        return _find_castling(position, origins, target, is_long, scratch)
    return found
