"""Whether a game is over, and with which result for the side to move."""

from crazyengine.jit import inline, kernel
from crazyengine.rules.bitboards import popcount
from crazyengine.rules.checks import checkers
from crazyengine.rules.dead_positions import is_insufficient_material
from crazyengine.rules.goals import DRAW, LOSS, ONGOING, WIN, must_draw_level, variant_outcome
from crazyengine.rules.position import BLACK, Position
from crazyengine.rules.table import rules_of

__all__ = ["DRAW", "LOSS", "ONGOING", "WIN", "outcome"]


@inline
def _outcome_without_moves(position: Position) -> int:
    rules = rules_of(position)
    if not rules.has_standard_rules:
        by_variant_rule = variant_outcome(position)
        if by_variant_rule != ONGOING:
            return by_variant_rule
        if must_draw_level(position):
            return LOSS
    if checkers(position):
        return rules.checkmate_value
    if not rules.stalemate_piece_count:
        return rules.stalemate_value
    lead = popcount(position.colors[position.side]) - popcount(position.colors[position.side ^ 1])
    return rules.stalemate_value * ((lead < 0) - (lead > 0))


@kernel
def outcome(position: Position, legal_move_count: int) -> int:
    """The result for the side to move, or ONGOING. An end that a player could claim counts at once."""
    if legal_move_count == 0:
        return _outcome_without_moves(position)
    rules = rules_of(position)
    if rules.n_move_rule and position.halfmove_clock >= 2 * rules.n_move_rule:
        return DRAW
    if position.repetitions and 0 < rules.n_fold_rule <= position.repetitions + 1:
        return -rules.n_fold_value if rules.n_fold_value_absolute and position.side == BLACK else rules.n_fold_value
    return DRAW if is_insufficient_material(position) else ONGOING
