"""Planes for what a small network would need many layers to see: exchanges, threats and pawn structure.

Pins are ignored. Each `write_` function writes one bitboard for each plane into `squares`, starting at `channel`.
"""

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.attacks import attackers, forward, pawn_attacks, piece_attacks, sideways
from crazyengine.rules.bitboards import bit, lowest_bit, lsb
from crazyengine.rules.position import (
    BISHOP,
    KING,
    KNIGHT,
    PAWN,
    PIECE_TYPES,
    QUEEN,
    ROOK,
    Position,
    occupied,
    pieces_of,
    side_to_move,
    third_rank,
)

_PIECE_VALUES = (1, 3, 3, 5, 9, 100, 0)  # In pawns, for P N B R Q K and NO_PIECE.

# The last plane of each block, counted from its first.
_HANGING_PLANE = 6
_FORKS_PLANE = 5
_PASSED_PAWNS_PLANE = 2


@inline
def least_valuable(position: Position, squares: int) -> int:
    """The type of the least valuable piece on the given squares, or NO_PIECE if they are empty."""
    piece = PAWN
    while piece <= KING and not position.pieces[piece] & squares:
        piece += 1
    return piece


@kernel
def exchange_gains(position: Position, color: int, piece: int, origin: int, target: int, threshold: int) -> bool:
    """Whether a move or drop of a piece by `color` gains at least `threshold` pawns by static exchange evaluation.

    The sides take turns to recapture on the target with their least valuable piece, and each may stop when it likes.
    """
    # `surplus` is the margin by which the side that captured last gets its way, if the exchange stops there.
    surplus = _PIECE_VALUES[least_valuable(position, bit(target))] - threshold
    if surplus < 0:
        return False
    occupancy = occupied(position) & ~bit(origin)
    piece_on_target = piece
    gains = True  # The answer if the exchange stops now.
    while True:
        color ^= 1
        surplus = _PIECE_VALUES[piece_on_target] - surplus
        # Meeting the threshold exactly counts as a gain, so the opponent has to get one pawn beyond it.
        needed = 1 if gains else 0
        recapturers = attackers(position, color, target, occupancy) & occupancy & ~bit(target)
        if surplus < needed or not recapturers:
            return gains
        piece_on_target = least_valuable(position, recapturers)
        occupancy &= ~lowest_bit(recapturers & position.pieces[piece_on_target])
        gains = not gains


@inline
def _pseudo_legal_targets(position: Position, color: int, piece: int, origin: int) -> int:
    """The squares that a piece can move to, without castling, en passant and double pushes from the first rank."""
    if piece != PAWN:
        return piece_attacks(piece, color, origin, occupied(position)) & ~position.colors[color]
    empty = ~occupied(position)
    single_push = forward(bit(origin), color) & empty
    double_push = forward(single_push & third_rank(color), color) & empty
    captures = pawn_attacks(bit(origin), color) & position.colors[color ^ 1]
    return single_push | double_push | captures


@inline
def _safe_targets(position: Position, color: int, piece: int) -> int:
    """The squares to which some piece of a type can move without losing material."""
    pieces = pieces_of(position, color, piece)
    safe = 0
    while pieces:
        origin = lsb(pieces)
        targets = _pseudo_legal_targets(position, color, piece, origin) & ~safe
        while targets:
            if exchange_gains(position, color, piece, origin, lsb(targets), 0):
                safe |= lowest_bit(targets)
            targets &= targets - 1
        pieces &= pieces - 1
    return safe


@inline
def _winnable_pieces(position: Position, color: int) -> int:
    """The enemy pieces that `color` can capture with a gain of at least one pawn."""
    victims = position.colors[color ^ 1] & ~position.pieces[KING]
    winnable = 0
    while victims:
        target = lsb(victims)
        capturers = attackers(position, color, target, occupied(position))
        if capturers:
            piece = least_valuable(position, capturers)
            origin = lsb(capturers & position.pieces[piece])
            if exchange_gains(position, color, piece, origin, target, 1):
                winnable |= bit(target)
        victims &= victims - 1
    return winnable


@kernel
def write_exchanges(position: Position, squares: Array, channel: int) -> None:
    """Write where our P N B R Q K can go without loss, and then the pieces of both sides that can be won."""
    for piece in range(PIECE_TYPES):
        squares[channel + piece] = _safe_targets(position, side_to_move(position), piece)
    hanging = 0
    for color in range(2):
        hanging |= _winnable_pieces(position, color)
    squares[channel + _HANGING_PLANE] = hanging


@inline
def _undefended_pieces(position: Position, color: int) -> int:
    pieces = position.colors[color]
    undefended = 0
    while pieces:
        if not attackers(position, color, lsb(pieces), occupied(position)):
            undefended |= lowest_bit(pieces)
        pieces &= pieces - 1
    return undefended


@inline
def squares_attacking(board: Position, side: int, piece: int, victims: int) -> tuple[int, int]:
    """The squares from which a side's piece would attack one of the victims, and those from which it would fork two."""
    once = 0
    twice = 0
    while victims:
        squares = piece_attacks(piece, side ^ 1, lsb(victims), occupied(board))
        twice |= once & squares
        once |= squares
        victims &= victims - 1
    return once, twice


@kernel
def write_threats(position: Position, squares: Array, channel: int) -> None:
    """Write the squares from which our P N B R Q would attack a more valuable or an undefended piece.

    The last plane has the squares from which a knight or a queen would fork two such pieces. The enemy king counts
    only in forks, since checks have planes of their own.
    """
    them = side_to_move(position) ^ 1
    pieces = position.pieces
    undefended = _undefended_pieces(position, them)
    more_valuable = pieces[KNIGHT] | pieces[BISHOP] | pieces[ROOK] | pieces[QUEEN] | pieces[KING]
    forks = 0
    for piece in range(QUEEN + 1):
        more_valuable &= ~pieces[piece]
        if piece == KNIGHT:
            more_valuable &= ~pieces[BISHOP]
        victims = (more_valuable | undefended) & position.colors[them]
        at_one, at_two = squares_attacking(position, them ^ 1, piece, victims & ~pieces[KING])
        squares[channel + piece] = at_one
        if piece == KNIGHT or piece == QUEEN:
            at_a_king, at_two_kings = squares_attacking(position, them ^ 1, piece, victims & pieces[KING])
            forks |= at_two | at_two_kings | (at_one & at_a_king)
    squares[channel + _FORKS_PLANE] = forks


@inline
def front_span(pawns: int, color: int) -> int:
    """All squares in front of the pawns, on their own files."""
    span = forward(pawns, color)
    for _ in range(6):
        span |= forward(span, color)
    return span


@inline
def passed_pawns(position: Position, color: int) -> int:
    in_front_of_enemies = front_span(pieces_of(position, color ^ 1, PAWN), color ^ 1)
    return pieces_of(position, color, PAWN) & ~(in_front_of_enemies | sideways(in_front_of_enemies))


@kernel
def write_pawn_structure(position: Position, squares: Array, channel: int) -> None:
    """Write for each side the files on which it has no pawn, and then the passed pawns of both sides."""
    passed = 0
    for side in range(2):
        color = side_to_move(position) ^ side
        pawns = pieces_of(position, color, PAWN)
        in_front = front_span(pawns, color)
        behind = front_span(pawns, color ^ 1)
        squares[channel + side] = ~(pawns | in_front | behind)
        passed |= passed_pawns(position, color)
    squares[channel + _PASSED_PAWNS_PLANE] = passed
