"""The features of a position that tell what decides a game of its variant. `groups` says what each of them means."""

import numpy as np

from crazyengine.jit import constant, inline, kernel
from crazyengine.rules.attacks import KING_ATTACKS
from crazyengine.rules.bitboards import RANK_1, bit, lsb, popcount
from crazyengine.rules.position import (
    KING,
    NO_SQUARE,
    PAWN,
    PIECE_TYPES,
    POCKET_PIECES,
    Position,
    occupied,
    pieces_of,
    pocket_slot,
)
from crazyengine.rules.variants import (
    ANTICHESS,
    ATOMIC,
    CHECKS_TO_WIN,
    CRAZYHOUSE,
    HORDE,
    KING_OF_THE_HILL,
    RACING_KINGS,
    THREE_CHECK,
)
from crazyengine.sparse import groups
from crazyengine.sparse.attack_maps import (
    THEM,
    US,
    AttackMaps,
    add_feature,
    add_feature_if,
    checking_targets,
    drop_squares,
    free_king_squares,
    piece_slot,
    safe_drop_squares,
)

# The king's steps from each square to the hill, and for each such distance the squares that are nearer.
_HILL_DISTANCES = np.array([max(abs(2 * rank - 7), abs(2 * file - 7)) // 2 for rank in range(8) for file in range(8)])
_NEARER_TO_HILL = np.array(
    [constant(sum(1 << square for square in range(64) if _HILL_DISTANCES[square] < distance)) for distance in range(4)]
)


@inline
def _add_pockets(board: Position, maps: AttackMaps, side: int) -> None:
    safe = safe_drop_squares(maps, side)
    for piece in range(POCKET_PIECES):
        in_hand = board.pockets[pocket_slot(side, piece)]
        # Most hands hold no more than two of a kind, and those take no branch.
        add_feature_if(maps, in_hand > 0, groups.POCKETS, (side, piece, 0))
        add_feature_if(maps, in_hand > 1, groups.POCKETS, (side, piece, 1))
        for copy in range(2, min(in_hand, 8)):
            add_feature(maps, groups.POCKETS, (side, piece, copy))

        # A check counts even without the piece in hand, since the next exchange may bring it.
        checks = maps.check_squares[piece_slot(side, piece)] & safe & drop_squares(board, piece)
        near = checks & maps.ring[side ^ 1]
        far = checks ^ near
        add_feature_if(maps, near != 0, groups.DROP_CHECKS, (side, piece, True, popcount(near) > 1, in_hand > 0))
        add_feature_if(maps, far != 0, groups.DROP_CHECKS, (side, piece, False, popcount(far) > 1, in_hand > 0))

    promoted = board.promoted & board.colors[side]
    while promoted:
        add_feature(maps, groups.PROMOTED, (side, maps.piece_on[lsb(promoted)]))
        promoted &= promoted - 1


@inline
def _add_checks_given(board: Position, maps: AttackMaps, side: int) -> None:
    checking_types = 0
    for piece in range(KING):
        checking_types += checking_targets(board, maps, side, piece) != 0
    given = min(board.checks_given[side], CHECKS_TO_WIN)
    add_feature(maps, groups.CHECKS_GIVEN, (side, given, min(checking_types, 2)))


@inline
def _add_hill(board: Position, maps: AttackMaps, side: int) -> None:
    distance = _HILL_DISTANCES[maps.king[side]]
    can_approach = free_king_squares(board, maps, side) & _NEARER_TO_HILL[distance] != 0
    add_feature(maps, groups.HILL, (side, distance, can_approach))


@inline
def _add_race_steps(board: Position, maps: AttackMaps, side: int) -> None:
    rank = maps.king[side] >> 3
    next_rank = (RANK_1 << 8 * rank) << 8
    add_feature(maps, groups.RACE_STEPS, (side, rank, popcount(free_king_squares(board, maps, side) & next_rank)))


@inline
def blast_of(board: Position, square: int) -> int:
    """The pieces that a capture on a square removes in atomic, apart from the one that captures."""
    around: int = KING_ATTACKS[square] & ~board.pieces[PAWN]
    return (around | bit(square)) & occupied(board)


@inline
def _add_explosions(board: Position, maps: AttackMaps, side: int) -> None:
    # A side may not blow up its own king.
    victims = maps.attacked[side] & board.colors[side ^ 1] & ~maps.ring[side]
    exploding = 0
    while victims:
        exploding |= blast_of(board, lsb(victims))
        victims &= victims - 1
    kings_touch = maps.ring[US] & pieces_of(board, THEM, KING) != 0
    for owner in range(2):
        for piece in range(PIECE_TYPES):
            if exploding & pieces_of(board, owner, piece):
                add_feature(maps, groups.EXPLOSIONS, (side, owner, piece, kings_touch))


@kernel
def add_variant_features(board: Position, maps: AttackMaps) -> None:
    variant = board.variant
    for side in range(2):
        has_own_king = maps.king[side] != NO_SQUARE
        if variant == CRAZYHOUSE:
            _add_pockets(board, maps, side)
        elif variant == THREE_CHECK:
            _add_checks_given(board, maps, side)
        elif variant == KING_OF_THE_HILL and has_own_king:
            _add_hill(board, maps, side)
        elif variant == RACING_KINGS and has_own_king:
            _add_race_steps(board, maps, side)
        elif variant == ATOMIC:
            _add_explosions(board, maps, side)
        elif variant == ANTICHESS or variant == HORDE:
            add_feature(maps, groups.ARMY, (side, min(popcount(board.colors[side]), 36)))

    if variant == RACING_KINGS and min(maps.king[US], maps.king[THEM]) != NO_SQUARE:
        add_feature(maps, groups.RACE, (maps.king[US] >> 3, maps.king[THEM] >> 3, maps.black_to_move))
    elif variant == ANTICHESS:
        our_captures = popcount(maps.attacked[US] & board.colors[THEM])
        their_captures = popcount(maps.attacked[THEM] & board.colors[US])
        add_feature(maps, groups.FORCED_CAPTURES, (min(our_captures, 3), min(their_captures, 3)))
