"""The features that look a move ahead: what a side could win now, and what it could threaten next.

`groups` says what each of them means. Pins are ignored.
"""

from crazyengine.encoding.tactics import exchange_gains, least_valuable, squares_attacking
from crazyengine.jit import inline, kernel
from crazyengine.rules.attacks import attackers, piece_attacks, within_a_step
from crazyengine.rules.bitboards import lsb, popcount
from crazyengine.rules.position import BISHOP, KING, KNIGHT, PAWN, QUEEN, Position, occupied, pieces_of
from crazyengine.rules.pseudo_royals import blast_of
from crazyengine.rules.table import rules_of
from crazyengine.sparse import groups
from crazyengine.sparse.attack_maps import (
    AttackMaps,
    add_feature,
    add_feature_if,
    has_group,
    move_targets,
    piece_slot,
)

_TWO_VICTIMS = 5
_ATOMIC_VALUES = (
    1,
    2,
    2,
    3,
    5,
)  # In pawns. A piece explodes with its first capture, so it is worth less than in chess.
_KING_EXPLODES = 13


@inline
def _add_exchanges(board: Position, maps: AttackMaps, side: int) -> None:
    victims = board.colors[side ^ 1] & maps.attacked[side] & ~board.pieces[KING]
    while victims:
        target = lsb(victims)
        victims &= victims - 1
        capturers = attackers(board, side, target, occupied(board))
        if not capturers:
            continue  # The maps also have attacks through the king.
        piece = least_valuable(board, capturers)
        origin = lsb(capturers & board.pieces[piece])
        gain = 0
        for threshold in (0, 1, 3):
            if not exchange_gains(board, side, piece, origin, target, threshold):
                break
            gain += 1
        add_feature(maps, groups.EXCHANGES, (side, maps.piece_on[target], gain))


@inline
def _safe_targets(board: Position, maps: AttackMaps, side: int, piece: int) -> int:
    """Return the squares to which such a piece can move that are not attacked, or defended against an equal trade."""
    defended = maps.attacked[side]
    if piece != PAWN:
        defended = maps.attacked_twice[side] & ~maps.lesser_attacks[piece_slot(side, piece)]
    return move_targets(board, maps, side, piece) & (~maps.attacked[side ^ 1] | defended)


@inline
def _add_forks(board: Position, maps: AttackMaps, side: int) -> None:
    enemy = side ^ 1
    more_valuable = occupied(board)
    for piece in range(KING):
        more_valuable &= ~board.pieces[piece]
        if piece == KNIGHT:
            more_valuable &= ~board.pieces[BISHOP]
        targets = _safe_targets(board, maps, side, piece)
        victims = board.colors[enemy] & (more_valuable | ~maps.attacked[enemy]) if targets else 0
        threatening = 0
        forking = 0
        while victims:
            square = lsb(victims)
            victims &= victims - 1
            squares = targets & piece_attacks(piece, enemy, square, occupied(board))
            forking |= threatening & squares
            threatening |= squares
            victim = maps.piece_on[square]
            add_feature_if(maps, (squares != 0) & (victim != KING), groups.FORKS, (side, piece, victim))
        add_feature_if(maps, forking != 0, groups.FORKS, (side, piece, _TWO_VICTIMS))


@inline
def _add_blast_threats(board: Position, maps: AttackMaps, side: int) -> None:
    enemy = side ^ 1
    victims = board.colors[enemy] & ~maps.ring[side]  # A side may not blow up its own king.
    by_the_king = victims & maps.ring[enemy]
    by_a_queen = victims & within_a_step(pieces_of(board, enemy, QUEEN))
    safe = ~maps.attacked[enemy] | maps.ring[enemy]
    for piece in range(KING):
        targets = move_targets(board, maps, side, piece) & ~occupied(board)
        checking = targets & maps.check_squares[piece_slot(side, piece)]
        once, twice = squares_attacking(board, side, piece, by_the_king)
        at_a_queen, _ = squares_attacking(board, side, piece, by_a_queen)
        safe_threats = min(popcount(targets & once & safe), 2)
        add_feature_if(maps, targets & once != 0, groups.BLAST_THREATS, (side, piece, safe_threats))
        add_feature_if(maps, targets & safe & (twice | once & checking) != 0, groups.BLAST_THREATS, (side, piece, 3))
        add_feature_if(maps, checking & maps.ring[enemy] != 0, groups.BLAST_THREATS, (side, piece, 4))
        add_feature_if(maps, targets & safe & at_a_queen != 0, groups.BLAST_THREATS, (side, piece, 5))


@inline
def _atomic_value(board: Position, squares: int) -> int:
    value = 0
    for piece in range(KING):
        value += _ATOMIC_VALUES[piece] * popcount(squares & board.pieces[piece])
    return value


@inline
def _add_blast_gains(board: Position, maps: AttackMaps, side: int) -> None:
    theirs = board.colors[side ^ 1]
    for piece in range(KING):
        victims = maps.attacks[piece_slot(side, piece)] & theirs & ~maps.ring[side] & ~board.pieces[KING]
        while victims:
            blast = blast_of(board, lsb(victims))
            victims &= victims - 1
            gain = _atomic_value(board, blast & theirs) - _atomic_value(board, blast & ~theirs) - _ATOMIC_VALUES[piece]
            outcome = _KING_EXPLODES if blast & board.pieces[KING] else min(max(gain, -4), 8) + 4
            add_feature(maps, groups.BLAST_GAINS, (side, piece, outcome))


@kernel
def add_threat_features(board: Position, maps: AttackMaps) -> None:
    rules = rules_of(board)
    for side in range(2):
        if has_group(maps, groups.EXCHANGES) and rules.has_exchanges:
            _add_exchanges(board, maps, side)
        if has_group(maps, groups.FORKS) and rules.has_exchanges:
            _add_forks(board, maps, side)
        if has_group(maps, groups.BLAST_THREATS) and rules.blast_on_capture:
            _add_blast_threats(board, maps, side)
        if has_group(maps, groups.BLAST_GAINS) and rules.blast_on_capture:
            _add_blast_gains(board, maps, side)
