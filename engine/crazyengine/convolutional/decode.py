"""Reading positions back from their planes, for datasets that store planes instead of games.

Whatever a layout does not show gets its value from the start of a game, so White is to move if no plane says
otherwise. The planes may come from anywhere. Impossible details are dropped, and an unplayable position is reported.
"""

from crazyengine.convolutional import blocks
from crazyengine.convolutional.blocks import PlacedBlock
from crazyengine.convolutional.planes import Encoder, castling_wing
from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.attacks import KING_ATTACKS, forward, pawn_attacks
from crazyengine.rules.bitboards import BACK_RANKS, FILE_A, FILE_BITS, FILE_H, flip_ranks, lowest_bit, lsb, popcount
from crazyengine.rules.checks import checkers
from crazyengine.rules.moves import NORMAL, pack_move
from crazyengine.rules.position import (
    BLACK,
    KING,
    KNIGHT,
    MAX_POCKET,
    NO_SQUARE,
    PAWN,
    PIECE_TYPES,
    POCKET_PIECES,
    ROOK,
    WHITE,
    Position,
    back_rank,
    king_square,
    occupied,
    pieces_of,
    pocket_slot,
    side_to_move,
    third_rank,
)
from crazyengine.rules.table import has_pockets, is_flipped, rules_of

ALL_ROWS_PLAYABLE = -1
_E_FILE = 4


@inline
def _rooks_that_could_castle(position: Position, color: int) -> int:
    """A side's rooks on its back rank, provided that its king stands there too."""
    on_back_rank = position.colors[color] & back_rank(color)
    if not on_back_rank & position.pieces[KING] & rules_of(position).castling_ranks:
        return 0
    return on_back_rank & position.pieces[ROOK]


@inline
def _outermost_rook(position: Position, color: int, is_queen_side: bool) -> int:
    """The bitboard of the rook that a castling right on one wing refers to. It is empty if there is no such rook."""
    rooks = _rooks_that_could_castle(position, color) & castling_wing(position, color, is_queen_side)
    if not is_queen_side:
        while popcount(rooks) > 1:
            rooks &= rooks - 1
    return lowest_bit(rooks)


@inline
def _en_passant_square(position: Position, marked: int) -> int:
    """The marked square if `play` could have made it the en passant square, and otherwise NO_SQUARE."""
    us = side_to_move(position)
    them = us ^ 1
    marked &= third_rank(them) & ~occupied(position)
    marked &= forward(pieces_of(position, them, PAWN), us)
    marked &= pawn_attacks(pieces_of(position, us, PAWN), us)
    if rules_of(position).blast_on_capture:
        marked &= ~KING_ATTACKS[king_square(position, us) % 64]  # Without a king, the square is 64.
    return lsb(marked) if marked else NO_SQUARE


@inline
def _last_move(origins: int, targets: int) -> int:
    """The move that a pair of LAST_MOVES planes shows."""
    target = lsb(targets)
    if origins:
        return pack_move(lsb(origins), target, NORMAL)
    # The planes do not say which piece was dropped. Any will do, since no plane depends on it.
    return pack_move(target, target, KNIGHT)


@inline
def _read_plane(position: Position, block: PlacedBlock, plane: int, squares: Array, number: int) -> None:
    """Add what one plane of a block says to the position. The layouts put the pieces before all other blocks.

    `squares` has the bitboards of all channels up to this plane's, and `number` is the plane's value on its first
    square. Where a block has planes for both sides, their half is that of the colour `us ^ 1`.
    """
    us = side_to_move(position)
    kind = block.kind
    channel = block.channel + plane
    marked = squares[channel]
    if kind == blocks.PIECES:
        marked &= ~occupied(position)
        position.pieces[plane % PIECE_TYPES] |= marked
        position.colors[us ^ (plane // PIECE_TYPES)] |= marked
    elif kind == blocks.REPEATED:
        position.repetitions += number != 0
    elif kind == blocks.POCKETS and has_pockets(position):
        slot = pocket_slot(us ^ (plane // POCKET_PIECES), plane % POCKET_PIECES)
        position.pockets[slot] = min(max(number, 0), MAX_POCKET)
    elif kind == blocks.CHECKS_GIVEN and rules_of(position).checks_to_win:
        position.checks_given[us ^ (plane // 2)] += number != 0
    elif kind == blocks.PROMOTED and has_pockets(position):
        position.promoted |= marked & occupied(position)
    elif kind == blocks.EN_PASSANT:
        position.en_passant = _en_passant_square(position, marked)
    elif kind == blocks.MOVE_NUMBER:
        position.fullmove_number = max(number, 1)
    elif kind == blocks.CASTLING_SIDES and number:
        position.castling |= _outermost_rook(position, us ^ (plane // 2), is_queen_side=plane % 2 == 1)
    elif kind == blocks.CASTLING_ROOKS:
        possible = _rooks_that_could_castle(position, WHITE) | _rooks_that_could_castle(position, BLACK)
        position.castling = marked & possible
    elif kind == blocks.HALFMOVE_CLOCK:
        position.halfmove_clock = max(number, 0)
    elif kind == blocks.CHESS960:
        position.chess960 = number != 0
    elif kind == blocks.LAST_MOVES:
        is_target_plane = plane % 2 == 1
        if is_target_plane and marked:
            position.last_moves[plane // 2] = _last_move(squares[channel - 1], marked)


@inline
def _read_side_and_variant(position: Position, planes: Array, placed_blocks: Array) -> None:
    """Read the side to move and the variant, which decide how the other planes are to be read."""
    for i in range(len(placed_blocks)):
        block = placed_blocks[i]
        if block.kind == blocks.WHITE_TO_MOVE and not planes[block.channel, 0]:
            position.side = BLACK
        if block.kind == blocks.VARIANT:
            for code in range(block.planes):
                if planes[block.channel + code, 0]:
                    position.variant = code


@inline
def _read_position(position: Position, planes: Array, placed_blocks: Array, squares: Array) -> None:
    position.fullmove_number = 1
    position.en_passant = NO_SQUARE
    _read_side_and_variant(position, planes, placed_blocks)
    for i in range(len(placed_blocks)):
        block = placed_blocks[i]
        for plane in range(block.planes):
            channel = block.channel + plane
            marked = 0
            for square in range(64):
                marked |= (planes[channel, square] != 0) << square
            squares[channel] = flip_ranks(marked) if is_flipped(position) else marked
            _read_plane(position, block, plane, squares, planes[channel, 0])


@inline
def _is_playable(position: Position) -> bool:
    """Whether the kings and pawns are in order, and the side that is not to move is not in check."""
    rules = rules_of(position)
    forbidden_to_pawns = BACK_RANKS
    for color in range(2):
        kings = popcount(pieces_of(position, color, KING))
        if rules.kings_matter:
            needs_king = rules.has_true_kings and not rules.has_horde
            if kings > 1 or (kings == 0 and needs_king):
                return False
        if rules.has_horde and kings == 0:
            forbidden_to_pawns &= ~(position.colors[color] & back_rank(color))
    position.side ^= 1
    left_in_check = checkers(position) != 0
    position.side ^= 1
    return not left_in_check and not position.pieces[PAWN] & forbidden_to_pawns


@inline
def _has_chess960_castling_rights(position: Position) -> bool:
    for color in range(2):
        rooks = position.castling & position.colors[color]
        king_file = king_square(position, color) & FILE_BITS
        if rooks and (rooks & ~(FILE_A | FILE_H) or king_file != _E_FILE):
            return True
    return False


@kernel
def decode_all(planes: Array, encoder: Encoder, positions: Array) -> int:
    """Fill `positions` from unnormalized `planes`, which is [positions, channels, 64].

    The positions must be zeroed but for their variant, which holds if the layout has no variant planes.
    Returns the first row that is no playable position, or ALL_ROWS_PLAYABLE.
    """
    for row in range(len(planes)):
        position = positions[row]
        _read_position(position, planes[row], encoder.blocks, encoder.squares)
        if not _is_playable(position):
            return row
        if _has_chess960_castling_rights(position):
            position.chess960 = 1
    return ALL_ROWS_PLAYABLE
