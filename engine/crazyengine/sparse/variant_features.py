"""The features of a position that tell what decides a game of its variant. `groups` says what each of them means."""

from crazyengine.jit import inline, kernel
from crazyengine.rules.attacks import within_a_step
from crazyengine.rules.bitboards import lsb, popcount
from crazyengine.rules.goals import count_with_hand
from crazyengine.rules.position import (
    KING,
    NO_SQUARE,
    PIECE_TYPES,
    POCKET_PIECES,
    Position,
    pieces_of,
    pocket_slot,
)
from crazyengine.rules.pseudo_royals import blast_of
from crazyengine.rules.table import rules_of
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
    has_group,
    has_square,
    piece_slot,
    safe_drop_squares,
    turned,
)
from crazyengine.sparse.forcing_features import add_forcing_features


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

    kings = board.pockets[pocket_slot(side, KING)]
    add_feature_if(maps, kings > 0, groups.KINGS_IN_HAND, (side, min(kings, 3)))

    promoted = board.promoted & board.colors[side]
    while promoted:
        add_feature(maps, groups.PROMOTED, (side, maps.piece_on[lsb(promoted)]))
        promoted &= promoted - 1


@inline
def _add_checks_given(board: Position, maps: AttackMaps, side: int) -> None:
    checking_types = 0
    for piece in range(KING):
        checking_types += checking_targets(board, maps, side, piece) != 0
    left = max(rules_of(board).checks_to_win - board.checks_given[side], 0)
    add_feature(maps, groups.CHECKS_GIVEN, (side, 3 - min(left, 3), min(checking_types, 2)))
    add_feature(maps, groups.CHECKS_LEFT, (side, left))


@inline
def _way_to_flag(board: Position, maps: AttackMaps, side: int) -> tuple[int, int]:
    """Return the steps that a side's king needs to its flag region, and how many free squares would bring it nearer.

    The steps are -1 if the side has no king that could win so.
    """
    color = side ^ maps.black_to_move
    reached = turned(rules_of(board).flag_region[color], maps.square_flip)
    # In a set of piece types, only the bit for any piece lies above the king's.
    if maps.king[side] == NO_SQUARE or not reached or not rules_of(board).flag_piece[color] >> KING:
        return -1, 0
    steps = 0
    nearer = 0
    while not has_square(reached, maps.king[side]):
        nearer = reached
        reached = within_a_step(reached)
        steps += 1
    return steps, popcount(free_king_squares(board, maps, side) & nearer)


@inline
def _add_way_to_flag(board: Position, maps: AttackMaps, side: int) -> int:
    """Also return the king's steps."""
    steps, free_squares = _way_to_flag(board, maps, side)
    if steps >= 0 and rules_of(board).has_hill:
        add_feature(maps, groups.HILL, (side, steps, free_squares > 0))
    elif steps >= 0:
        add_feature(maps, groups.RACE_STEPS, (side, 7 - steps, min(free_squares, 3)))
    return steps


@inline
def _add_last_pieces(board: Position, maps: AttackMaps, side: int) -> None:
    rules = rules_of(board)
    for piece in range(PIECE_TYPES):
        if rules.extinction_piece_types >> piece & 1:
            spare = min(max(count_with_hand(board, side, piece) - rules.extinction_piece_count - 1, 0), 3)
            attacked = pieces_of(board, side, piece) & maps.attacked[side ^ 1]
            is_hanging = attacked & ~maps.attacked[side] != 0
            add_feature(maps, groups.LAST_PIECES, (side, piece, spare, min(popcount(attacked), 2), is_hanging))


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
    rules = rules_of(board)
    if rules.has_pockets:
        for side in range(2):
            _add_pockets(board, maps, side)
    if rules.has_standard_rules:
        return

    for side in range(2):
        if rules.checks_to_win:
            _add_checks_given(board, maps, side)
        if rules.blast_on_capture:
            _add_explosions(board, maps, side)
        if rules.counts_all_pieces:
            add_feature(maps, groups.ARMY, (side, min(popcount(board.colors[side]), 36)))
        if has_group(maps, groups.LAST_PIECES):
            _add_last_pieces(board, maps, side)

    if rules.has_flags:
        our_steps = _add_way_to_flag(board, maps, US)
        their_steps = _add_way_to_flag(board, maps, THEM)
        if rules.has_race and min(our_steps, their_steps) >= 0:
            add_feature(maps, groups.RACE, (7 - our_steps, 7 - their_steps, maps.black_to_move))
    if rules.must_capture:
        add_forcing_features(board, maps)
    add_feature(maps, groups.BLACK_TO_MOVE, (maps.black_to_move,))
