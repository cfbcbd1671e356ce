"""The features of a move. `groups` says what each means.

Each move has one feature in each *slot*. Groups that exclude each other share a slot, and a layout uses only the slots
of its groups. The functions of the main loop must keep to the style of `turned_moves`, or the loop is far slower.
"""

from typing import NamedTuple

from crazyengine.encoding.tactics import exchange_gains
from crazyengine.jit import Array, as_int64, inline, kernel, unsigned, vectorize_this_loop
from crazyengine.rules.bitboards import bit, popcount
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.position import (
    KING,
    KNIGHT,
    NO_PIECE,
    NO_SQUARE,
    PAWN,
    POCKET_PIECES,
    Position,
    pieces_of,
    pocket_slot,
)
from crazyengine.rules.pseudo_royals import blast_of
from crazyengine.rules.table import rules_of
from crazyengine.sparse import groups
from crazyengine.sparse.attack_maps import (
    NO_FEATURE,
    THEM,
    US,
    AttackMaps,
    checking_targets,
    drop_squares,
    file_offset,
    free_king_squares,
    has_group,
    has_square,
    piece_slot,
    rank_offset,
    row_of,
    safe_drop_squares,
    safe_move_squares,
)
from crazyengine.sparse.forcing_features import capturers_of, chain_row, exposure_row, forced_captures, quiet_targets
from crazyengine.sparse.turned_moves import TurnedMove, only_if, turn_move

# The groups of each slot. `_fill_slots` has the same order.
GROUPS_OF_SLOTS = (
    {groups.MOVE_TARGET},
    {groups.MOVE_ORIGIN, groups.MOVE_POCKET},
    {groups.MOVE_THEIR_KING},
    {groups.MOVE_OUR_KING},
    {groups.MOVE_TACTICS},
    {groups.MOVE_SAFETY, groups.MOVE_RISKS},
    {groups.MOVE_THREATS},
    {groups.MOVE_RINGS, groups.MOVE_EXPLOSION, groups.MOVE_FORCES},
    {groups.MOVE_FLIGHTS},
    {groups.MOVE_DEFENCE},
    {groups.MOVE_OFFERS},
    {groups.MOVE_CHAINS},
    {groups.MOVE_EXPOSURE},
)
_SAFETY_SLOT = 5
_RINGS_SLOT = 7
_OFFERS_SLOT = 10
_CHAINS_SLOT = 11
_EXPOSURE_SLOT = 12
# Two more slots hold no features, but whether a move checks and whether it needs a static exchange.
_CHECK_SLOT = len(GROUPS_OF_SLOTS)
_EXCHANGE_SLOT = _CHECK_SLOT + 1
MOVE_BUFFER = (_EXCHANGE_SLOT + 1) * MAX_MOVES  # The length of a buffer with MAX_MOVES entries for each slot.

_MOVES_PER_VECTOR = 8


class MoveFeatures(NamedTuple):
    """The features of a position's moves, wherever they lie: in a buffer of slots, or in an encoded row."""

    rows: Array
    slot_starts: Array  # Where the first move has its feature, for each slot that is used.
    move_step: int  # How much further the next move has it.


@inline
def feature_of_move(features: MoveFeatures, move: int, slot: int) -> int:
    row: int = features.rows[unsigned(features.slot_starts[unsigned(slot)] + move * features.move_step)]
    return row


@inline
def _origin_row(board: Position, maps: AttackMaps, move: TurnedMove) -> int:
    in_hand = 0
    for piece in range(POCKET_PIECES):
        in_hand |= only_if(move.piece == piece, board.pockets[pocket_slot(US, piece)])
    from_hand = row_of(maps, groups.MOVE_POCKET, (min(move.piece, KING - 1), min(max(in_hand, 1), 8) - 1))
    from_board = row_of(maps, groups.MOVE_ORIGIN, (move.piece, move.origin))
    return from_hand if move.is_drop else from_board


@inline
def _clamped(number: int, limit: int) -> int:
    """Map the numbers from -limit to limit, and those beyond, to an index."""
    return min(max(number, -limit), limit) + limit


@inline
def _their_king_row(maps: AttackMaps, move: TurnedMove) -> int:
    king = maps.king[THEM]
    rank = _clamped(rank_offset(move.target, king), 4)
    file = _clamped(file_offset(move.target, king), 4)
    row = row_of(maps, groups.MOVE_THEIR_KING, (move.mover, rank, file))
    return NO_FEATURE if king == NO_SQUARE else row


@inline
def _our_king_row(maps: AttackMaps, move: TurnedMove) -> int:
    king = maps.king[US]
    rank = _clamped(rank_offset(move.target, king), 3)
    file = _clamped(file_offset(move.target, king), 3)
    row = row_of(maps, groups.MOVE_OUR_KING, (move.mover, rank, file, maps.in_check))
    return NO_FEATURE if king == NO_SQUARE else row


@inline
def _check_kind(board: Position, maps: AttackMaps, move: TurnedMove) -> int:
    """0 for no check, 1 for a direct one and 2 for a discovered one. Those by castling or en passant are missed."""
    king = maps.king[THEM]
    is_direct = (king != NO_SQUARE) & (move.attacks & pieces_of(board, THEM, KING) != 0)
    # The origin and the target lie on one line with the king if these two products are equal.
    first_product = rank_offset(move.origin, king) * file_offset(move.target, king)
    second_product = file_offset(move.origin, king) * rank_offset(move.target, king)
    is_discovered = has_square(maps.blockers[THEM], move.origin) & (first_product != second_product)
    return 2 if is_discovered else as_int64(is_direct)


@inline
def _is_defended(maps: AttackMaps, move: TurnedMove) -> bool:
    """Whether the target is defended. A piece that attacked it before the move cannot defend itself there."""
    is_push = (move.piece == PAWN) & (file_offset(move.target, move.origin) == 0)
    needs_one_defender = has_square(maps.attacked[US], move.target) & (move.is_drop | is_push)
    return needs_one_defender | has_square(maps.attacked_twice[US], move.target)


@inline
def _tactics_row(maps: AttackMaps, move: TurnedMove, check_kind: int) -> int:
    least_attacker = NO_PIECE
    for piece in range(KING, -1, -1):
        least_attacker = piece if has_square(maps.attacks[piece_slot(THEM, piece)], move.target) else least_attacker
    coordinates = (move.mover, move.captured, check_kind, least_attacker, _is_defended(maps, move))
    return row_of(maps, groups.MOVE_TACTICS, coordinates)


@inline
def _lesser_attacks_on(maps: AttackMaps, move: TurnedMove) -> int:
    squares = 0
    for piece in range(KNIGHT, KING):
        squares |= only_if(move.piece == piece, maps.lesser_attacks[piece_slot(US, piece)])
    return squares


@inline
def _estimate_loss(maps: AttackMaps, move: TurnedMove, has_exchanges: bool) -> tuple[bool, bool]:
    """Return whether a move seems to lose material, and whether static exchange has to decide that instead."""
    is_even_trade = (move.piece == PAWN) & (move.captured == PAWN)  # This covers en passant, whose target is empty.
    is_attacked = has_square(maps.attacked[THEM], move.target)
    is_at_risk = has_exchanges & is_attacked & (move.piece != KING) & (not is_even_trade)
    captures = move.captured != NO_PIECE
    # No exchange can save a piece that captures nothing and is then taken by a lesser one.
    is_given_away = has_square(_lesser_attacks_on(maps, move), move.target) & (not captures)
    seems_to_lose = is_at_risk & (is_given_away | (not _is_defended(maps, move)))
    return seems_to_lose, is_at_risk & (not is_given_away) & (captures | has_group(maps, groups.MOVE_SAFETY))


@inline
def _safety_row(maps: AttackMaps, move: TurnedMove, loses_material: bool) -> int:
    is_attacked = has_square(maps.attacked[THEM], move.origin)
    is_hanging = is_attacked & (not has_square(maps.attacked[US], move.origin))
    threat = 3 if has_square(_lesser_attacks_on(maps, move), move.origin) else as_int64(is_attacked) + is_hanging
    coordinates = (move.mover, 0 if move.is_drop else threat, move.kind, loses_material)
    exact_row = row_of(maps, groups.MOVE_SAFETY, coordinates)
    quick_row = row_of(maps, groups.MOVE_RISKS, coordinates)
    return quick_row if exact_row == NO_FEATURE else exact_row


@inline
def _threats_row(board: Position, maps: AttackMaps, move: TurnedMove) -> int:
    victim_types = 0
    for piece in range(KING):
        victim_types |= (move.attacks & pieces_of(board, THEM, piece) != 0) << piece
    undefended = board.colors[THEM] & ~board.pieces[KING] & ~maps.attacked[THEM]
    return row_of(maps, groups.MOVE_THREATS, (move.mover, victim_types, move.attacks & undefended != 0))


@inline
def _rings_row(maps: AttackMaps, move: TurnedMove) -> int:
    their_ring = move.attacks & maps.ring[THEM]
    attacked = min(popcount(their_ring), 3)
    unguarded = min(popcount(their_ring & ~maps.guarded[THEM]), 2)
    defended = min(popcount(move.attacks & maps.ring[US] & maps.attacked[THEM]), 2)
    return row_of(maps, groups.MOVE_RINGS, (move.mover, attacked, unguarded, defended))


@inline
def _flights_row(board: Position, maps: AttackMaps, move: TurnedMove, checks: bool) -> int:
    flights = free_king_squares(board, maps, THEM)
    before = min(popcount(flights), 3)
    after = min(popcount(flights & ~move.attacks), 3)
    capturer = as_int64(has_square(maps.attacked[THEM], move.target)) + has_square(maps.guarded[THEM], move.target)
    return row_of(maps, groups.MOVE_FLIGHTS, (move.mover, checks, before, after, capturer))


@inline
def _safe_checks_against_us(board: Position, maps: AttackMaps) -> int:
    squares = 0
    for piece in range(KING):
        squares |= checking_targets(board, maps, THEM, piece) & safe_move_squares(maps, THEM)
        drops = maps.check_squares[piece_slot(THEM, piece)] & drop_squares(board, piece) & safe_drop_squares(maps, THEM)
        squares |= drops if board.pockets[pocket_slot(THEM, piece)] else 0
    return squares


@inline
def _defence_row(board: Position, maps: AttackMaps, move: TurnedMove, safe_checks: int) -> int:
    hanging = board.colors[US] & maps.attacked[THEM] & ~maps.attacked[US] & ~bit(move.origin)
    fills = has_square(safe_checks, move.target)
    covers = min(popcount(move.attacks & safe_checks), 2)
    is_attacked = has_square(maps.attacked[THEM], move.target)
    return row_of(maps, groups.MOVE_DEFENCE, (move.mover, fills, covers, move.attacks & hanging != 0, is_attacked))


@inline
def _gain(board: Position, lost_pieces: int) -> int:
    return popcount(lost_pieces & board.colors[THEM]) - popcount(lost_pieces & board.colors[US])


@inline
def _explosion_row(board: Position, maps: AttackMaps, move: TurnedMove) -> int:
    lost_pieces = 0
    threatens_king = False
    if move.captured != NO_PIECE:
        lost_pieces = blast_of(board, move.target) | bit(move.origin)
        if move.piece == PAWN and move.target == board.en_passant:
            lost_pieces |= bit(move.target - 8)
    else:
        threatens_king = move.attacks & maps.ring[THEM] & board.colors[THEM] != 0
    gain = _clamped(_gain(board, lost_pieces), 4)
    gain_without_pawns = _clamped(_gain(board, lost_pieces & ~board.pieces[PAWN]), 4)
    return row_of(maps, groups.MOVE_EXPLOSION, (move.piece, gain, gain_without_pawns, threatens_king))


@inline
def _place(slot: int, move: int) -> int:
    return slot * MAX_MOVES + move


@inline
def _fill_slots(board: Position, maps: AttackMaps, moves: Array, move_count: int, buffer: Array) -> None:
    safe_checks = _safe_checks_against_us(board, maps)
    has_exchanges = rules_of(board).has_exchanges
    for i in range(move_count):
        move = turn_move(board, maps, moves[i])
        check_kind = _check_kind(board, maps, move)
        seems_to_lose, needs_exchange = _estimate_loss(maps, move, has_exchanges)
        buffer[_place(0, i)] = row_of(maps, groups.MOVE_TARGET, (move.mover, move.target))
        buffer[_place(1, i)] = _origin_row(board, maps, move)
        buffer[_place(2, i)] = _their_king_row(maps, move)
        buffer[_place(3, i)] = _our_king_row(maps, move)
        buffer[_place(4, i)] = _tactics_row(maps, move, check_kind)
        buffer[_place(_SAFETY_SLOT, i)] = _safety_row(maps, move, seems_to_lose)
        buffer[_place(6, i)] = _threats_row(board, maps, move)
        buffer[_place(_RINGS_SLOT, i)] = _rings_row(maps, move)
        buffer[_place(8, i)] = _flights_row(board, maps, move, check_kind != 0)
        buffer[_place(9, i)] = _defence_row(board, maps, move, safe_checks)
        # A network for several variants would otherwise find what a position with forced captures has left here.
        buffer[_place(_OFFERS_SLOT, i)] = NO_FEATURE
        buffer[_place(_CHAINS_SLOT, i)] = NO_FEATURE
        buffer[_place(_EXPOSURE_SLOT, i)] = NO_FEATURE
        buffer[_place(_CHECK_SLOT, i)] = check_kind != 0
        buffer[_place(_EXCHANGE_SLOT, i)] = needs_exchange
        vectorize_this_loop()  # For some processors with AVX2, the compiler underrates the gain.


@inline
def _fill_forcing_slots(board: Position, maps: AttackMaps, moves: Array, move_count: int, buffer: Array) -> None:
    their_targets = quiet_targets(board, maps, THEM)
    for i in range(move_count):
        move = turn_move(board, maps, moves[i])
        capturers = capturers_of(board, move)
        captures = forced_captures(board, maps, move, capturers)
        if has_group(maps, groups.MOVE_FORCES):
            buffer[_place(_RINGS_SLOT, i)] = row_of(maps, groups.MOVE_FORCES, (move.piece, *captures))
        buffer[_place(_OFFERS_SLOT, i)] = row_of(maps, groups.MOVE_OFFERS, (move.mover, *captures))
        if has_group(maps, groups.MOVE_CHAINS):
            buffer[_place(_CHAINS_SLOT, i)] = chain_row(board, maps, move, capturers)
        if has_group(maps, groups.MOVE_EXPOSURE):
            buffer[_place(_EXPOSURE_SLOT, i)] = exposure_row(board, maps, move, their_targets)


@kernel
def find_move_features(board: Position, maps: AttackMaps, moves: Array, move_count: int, buffer: Array) -> None:
    """Fill the slots of a buffer for the legal `moves` of the position that `maps` describes. Pads `moves`."""
    # Single moves after the last whole vector would take longer than another vector.
    padded_count = (move_count + _MOVES_PER_VECTOR - 1) // _MOVES_PER_VECTOR * _MOVES_PER_VECTOR
    for i in range(move_count, padded_count):
        moves[i] = moves[0]
    _fill_slots(board, maps, moves, padded_count, buffer)

    for i in range(move_count):
        if buffer[_place(_EXCHANGE_SLOT, i)]:
            move = turn_move(board, maps, moves[i])
            loses_material = not exchange_gains(board, US, move.piece, move.origin, move.target, 0)
            buffer[_place(_SAFETY_SLOT, i)] = _safety_row(maps, move, loses_material)
    rules = rules_of(board)
    if rules.blast_on_capture:
        for i in range(move_count):
            buffer[_place(_RINGS_SLOT, i)] = _explosion_row(board, maps, turn_move(board, maps, moves[i]))
    if rules.must_capture:
        _fill_forcing_slots(board, maps, moves, move_count, buffer)


@inline
def seems_to_check(buffer: Array, move: int) -> bool:
    """Whether a move whose features are in the buffer gives check, other than by castling or en passant."""
    return bool(buffer[_place(_CHECK_SLOT, move)])
