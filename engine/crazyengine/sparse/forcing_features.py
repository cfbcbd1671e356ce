"""The features of positions and moves in which captures are forced. `groups` says what each of them means.

A side *offers* a piece by moving it to a square on which the enemy must take it.
"""

from crazyengine.encoding.tactics import least_valuable, squares_attacking
from crazyengine.jit import inline, kernel
from crazyengine.rules.attacks import attackers, pawn_attacks, piece_attacks, within_a_step
from crazyengine.rules.bitboards import bit, lowest_bit, lsb, popcount
from crazyengine.rules.position import BISHOP, KNIGHT, NO_PIECE, PIECE_TYPES, ROOK, Position, occupied, pieces_of
from crazyengine.sparse import groups
from crazyengine.sparse.attack_maps import (
    THEM,
    US,
    AttackMaps,
    add_feature,
    add_feature_if,
    file_offset,
    has_group,
    has_square,
    move_targets,
    piece_slot,
    rank_offset,
    row_of,
)
from crazyengine.sparse.turned_moves import TurnedMove

_ALL_PIECES = 6
_MAX_PAIRS_OF_PIECES = 16


@inline
def quiet_targets(board: Position, maps: AttackMaps, side: int) -> int:
    """Return the empty squares to which any of a side's pieces can move."""
    targets = 0
    for piece in range(PIECE_TYPES):
        targets |= move_targets(board, maps, side, piece)
    return targets & ~occupied(board)


@inline
def _next_captures(board: Position, side: int, piece: int, square: int) -> int:
    """Return how many pieces a side's piece would attack after a capture on a square, up to two."""
    return min(popcount(piece_attacks(piece, side, square, occupied(board)) & board.colors[side ^ 1]), 2)


@inline
def _add_offers(board: Position, maps: AttackMaps, side: int) -> None:
    for piece in range(PIECE_TYPES):
        offers = move_targets(board, maps, side, piece) & ~occupied(board) & maps.attacked[side ^ 1]
        for capturer in range(PIECE_TYPES if offers else 0):
            count = popcount(offers & maps.attacks[piece_slot(side ^ 1, capturer)])
            add_feature_if(maps, count > 0, groups.OFFERS, (side, piece, capturer, min(max(count, 1), 3) - 1))


@inline
def _add_baits(board: Position, maps: AttackMaps, side: int) -> None:
    enemy = side ^ 1
    targets = quiet_targets(board, maps, side)
    for capturer in range(PIECE_TYPES):
        offers = targets & maps.attacks[piece_slot(enemy, capturer)]
        while offers:
            square = lsb(offers)
            offers &= offers - 1
            next_captures = _next_captures(board, enemy, capturer, square)
            is_defended = has_square(maps.attacked_twice[side], square)
            has_a_choice = has_square(maps.attacked_twice[enemy], square)
            add_feature(maps, groups.BAITS, (side, capturer, next_captures, is_defended, has_a_choice))


@inline
def _add_tempi(board: Position, maps: AttackMaps, side: int) -> None:
    theirs = board.colors[side ^ 1]
    of_knight, _ = squares_attacking(board, side, KNIGHT, theirs)
    of_bishop, _ = squares_attacking(board, side, BISHOP, theirs)
    of_rook, _ = squares_attacking(board, side, ROOK, theirs)
    of_pawn = pawn_attacks(theirs, side ^ 1)
    attacking_squares = (of_pawn, of_knight, of_bishop, of_rook, of_bishop | of_rook, within_a_step(theirs))
    must_capture = maps.attacked[side] & theirs != 0
    calm = ~occupied(board) & ~maps.attacked[side ^ 1]
    total = 0
    for piece in range(PIECE_TYPES):
        tempi = popcount(move_targets(board, maps, side, piece) & calm & ~attacking_squares[piece])
        total += tempi
        add_feature_if(
            maps, pieces_of(board, side, piece) != 0, groups.TEMPI, (side, piece, min(tempi, 15), must_capture)
        )
    add_feature(maps, groups.TEMPI, (side, _ALL_PIECES, min(total, 15), must_capture))


@inline
def _add_capture_chains(board: Position, maps: AttackMaps, side: int) -> None:
    all_victims = maps.attacked[side] & board.colors[side ^ 1]
    is_the_only_one = popcount(all_victims) == 1 and not maps.attacked_twice[side] & all_victims
    for piece in range(PIECE_TYPES if all_victims else 0):
        victims = all_victims & maps.attacks[piece_slot(side, piece)]
        while victims:
            square = lsb(victims)
            victims &= victims - 1
            next_captures = _next_captures(board, side, piece, square)
            is_defended = has_square(maps.attacked[side ^ 1], square)
            coordinates = (side, piece, maps.piece_on[square], next_captures, is_defended, is_the_only_one)
            add_feature(maps, groups.CAPTURE_CHAINS, coordinates)


@inline
def _add_piece_offsets(board: Position, maps: AttackMaps) -> None:
    if popcount(board.colors[US]) * popcount(board.colors[THEM]) > _MAX_PAIRS_OF_PIECES:
        return
    ours = board.colors[US]
    while ours:
        square = lsb(ours)
        ours &= ours - 1
        theirs = board.colors[THEM]
        while theirs:
            other = lsb(theirs)
            theirs &= theirs - 1
            rank = min(max(rank_offset(other, square), -4), 4) + 4
            file = min(abs(file_offset(other, square)), 4)
            add_feature(maps, groups.PIECE_OFFSETS, (maps.piece_on[square], maps.piece_on[other], rank, file))


@kernel
def add_forcing_features(board: Position, maps: AttackMaps) -> None:
    our_captures = popcount(maps.attacked[US] & board.colors[THEM])
    their_captures = popcount(maps.attacked[THEM] & board.colors[US])
    add_feature(maps, groups.FORCED_CAPTURES, (min(our_captures, 3), min(their_captures, 3)))
    for side in range(2):
        if has_group(maps, groups.OFFERS):
            _add_offers(board, maps, side)
        if has_group(maps, groups.BAITS):
            _add_baits(board, maps, side)
        if has_group(maps, groups.TEMPI):
            _add_tempi(board, maps, side)
        if has_group(maps, groups.CAPTURE_CHAINS):
            _add_capture_chains(board, maps, side)
    if has_group(maps, groups.PIECE_OFFSETS):
        _add_piece_offsets(board, maps)


@inline
def capturers_of(board: Position, move: TurnedMove) -> int:
    """Return the enemy pieces that could capture the piece after its move."""
    return attackers(board, THEM, move.target, occupied(board) & ~bit(move.origin))


@inline
def forced_captures(board: Position, maps: AttackMaps, move: TurnedMove, capturers: int) -> tuple[int, int, int]:
    """Return the last three coordinates of MOVE_FORCES and MOVE_OFFERS."""
    victims = popcount(move.attacks & board.colors[THEM])
    others = popcount(maps.attacked[THEM] & board.colors[US] & ~bit(move.origin))
    return min(popcount(capturers), 3), min(victims, 3), min(others, 3)


@inline
def chain_row(board: Position, maps: AttackMaps, move: TurnedMove, capturers: int) -> int:
    occupancy = occupied(board) & ~bit(move.origin)
    capturer = least_valuable(board, capturers)
    next_captures = 0
    if capturer != NO_PIECE:
        occupancy &= ~lowest_bit(capturers & board.pieces[capturer])
        next_captures = popcount(piece_attacks(capturer, THEM, move.target, occupancy) & occupancy & board.colors[US])
    is_defended = attackers(board, US, move.target, occupancy) & occupancy != 0
    other_victims = popcount(maps.attacked[US] & board.colors[THEM] & ~bit(move.target))
    coordinates = (move.piece, capturer, min(next_captures, 3), is_defended, min(other_victims, 2))
    return row_of(maps, groups.MOVE_CHAINS, coordinates)


@inline
def exposure_row(board: Position, maps: AttackMaps, move: TurnedMove, their_targets: int) -> int:
    before = popcount(piece_attacks(move.piece, US, move.origin, occupied(board)) & their_targets)
    after = popcount(move.attacks & their_targets)
    attacks_a_piece = move.attacks & board.colors[THEM] != 0
    return row_of(maps, groups.MOVE_EXPOSURE, (move.piece, min(after, 5), min(before, 3), attacks_a_piece))
