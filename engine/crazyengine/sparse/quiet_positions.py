"""Telling from the attack maps alone that a position needs no list of moves to be evaluated."""

from crazyengine.jit import inline
from crazyengine.rules.attacks import KNIGHT_ATTACKS, diagonal_lines, forward, pawn_attacks, straight_lines
from crazyengine.rules.bitboards import ALL_SQUARES, RANK_8, bit, lsb
from crazyengine.rules.outcome import ONGOING, outcome
from crazyengine.rules.position import KING, PAWN, Position, occupied, pieces_of, pocket_slot
from crazyengine.rules.table import has_standard_rules
from crazyengine.sparse.attack_maps import (
    THEM,
    US,
    AttackMaps,
    checking_targets,
    drop_squares,
    free_king_squares,
    piece_slot,
)


@inline
def _surely_has_a_move(board: Position, maps: AttackMaps) -> bool:
    pawn_steps = forward(pieces_of(board, US, PAWN) & ~maps.blockers[US], US) & ~occupied(board)
    return not maps.in_check and pawn_steps | free_king_squares(board, maps, US) != 0


@inline
def _squares_that_cover(flights: int) -> tuple[int, int, int, int, int]:
    """For pawn to queen, the squares from which our piece would attack all these, if nothing stood in its way."""
    by_pawn = ALL_SQUARES
    by_knight = ALL_SQUARES
    by_bishop = ALL_SQUARES
    by_rook = ALL_SQUARES
    by_queen = ALL_SQUARES
    while flights:
        flight = lsb(flights)
        flights &= flights - 1
        by_pawn &= pawn_attacks(bit(flight), THEM)
        by_knight &= KNIGHT_ATTACKS[flight]
        by_bishop &= diagonal_lines(flight)
        by_rook &= straight_lines(flight)
        by_queen &= diagonal_lines(flight) | straight_lines(flight)
    return by_pawn, by_knight, by_bishop, by_rook, by_queen


@inline
def _may_mate(board: Position, maps: AttackMaps) -> bool:
    by_piece = _squares_that_cover(free_king_squares(board, maps, THEM))
    mating_squares = 0
    for piece in range(KING):
        targets = checking_targets(board, maps, US, piece)
        targets |= drop_squares(board, piece) if board.pockets[pocket_slot(US, piece)] else 0
        mating_squares |= targets & maps.check_squares[piece_slot(US, piece)] & by_piece[piece]
    # A guard that is pinned may be unable to capture.
    if not maps.blockers[THEM] & board.colors[THEM]:
        mating_squares &= ~maps.guarded[THEM]
    discovering_pieces = maps.blockers[THEM] & board.colors[US]
    promotions = forward(pieces_of(board, US, PAWN), US) & RANK_8
    return mating_squares | discovering_pieces | promotions != 0


@inline
def is_quiet(position: Position, board: Position, maps: AttackMaps) -> bool:
    """Whether the game surely goes on, and hardly has a mate in one. `board` is the position after turning.

    This misses a mate by castling or en passant, and one by a move that uncovers an attack on the last flight square.
    """
    if not has_standard_rules(position) or not _surely_has_a_move(board, maps) or _may_mate(board, maps):
        return False
    return outcome(position, legal_move_count=1) == ONGOING
