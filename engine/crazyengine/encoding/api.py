"""Planes and policies for python-chess boards and moves, under CrazyAra's names."""

from collections.abc import Sequence

import chess
import numpy as np
from numpy.typing import ArrayLike

from crazyengine.encoding.layouts import LAYOUTS, Layout, find_layout, fitting_layouts
from crazyengine.encoding.policy import PolicyOrder, policy_label
from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.boards import (
    board_from_position,
    move_from_chess,
    move_to_chess,
    position_from_board,
    positions_of_game,
)
from crazyengine.rules.moves import MIRROR_RANKS, NO_MOVE
from crazyengine.rules.position import HISTORY
from crazyengine.rules.variants import ALL_VARIANTS, XIANGQI, playable_variants, variant_name, variant_of

_MODES = {0: "crazyhouse", 1: ALL_VARIANTS, 2: "chess"}


def _mode_layout(mode: int | None) -> str | None:
    if mode is not None and mode not in _MODES:
        raise InputError(f"CrazyAra's mode {mode} is not supported: use 0 (crazyhouse), 1 (all variants) or 2 (chess).")
    return None if mode is None else find_layout("crazyara", _MODES[mode]).name


def board_to_planes(
    board: chess.Board,
    board_occ: int | None = None,
    normalize: bool = True,
    mode: int | None = None,
    last_moves: Sequence[chess.Move | None] | None = None,
    *,
    layout: str | None = None,
) -> Array:
    """The [channels, 8, 8] input for a board: float32, or the stored int16 if not `normalize`.

    `layout` defaults to that of the board's variant; CrazyAra's `mode` means crazyhouse-v1, lichess-v3 or chess-v3.
    History comes from `board.move_stack`, unless `board_occ` (earlier occurrences) or `last_moves` (newest first)
    replace it. Raises InputError for an impossible position or a layout of another variant.
    """
    chosen = find_layout(layout or _mode_layout(mode), variant_of(board).name)
    position = positions_of_game(board)[-1:]
    if board_occ is not None:
        position["repetitions"] = min(board_occ, 127)
    if last_moves is not None:
        padded = [*last_moves, *[None] * HISTORY][:HISTORY]
        position["recent"] = [move_from_chess(move) if move else NO_MOVE for move in padded]
    planes: Array = chosen.encode(position, normalize)[0]
    return planes


def planes_to_board(
    planes: ArrayLike, normalized_input: bool | None = None, mode: int | None = None, *, layout: str | None = None
) -> chess.Board:
    """The board behind planes, without its move stack.

    By default the layout is the one that makes such planes, and planes count as normalized if they hold a fraction.
    A layout without a colour plane (chess-v3) gives the position as the mover sees it, with White to move.
    """
    array = np.asarray(planes)
    normalized = bool(np.any(array % 1)) if normalized_input is None else normalized_input
    name = layout or _mode_layout(mode)
    fitting = [find_layout(name)] if name else fitting_layouts(array.shape)
    if not fitting:
        raise InputError(f"No layout has planes of the shape {array.shape}.")
    chosen = next((own for own in fitting[:-1] if _makes(own, array, normalized)), fitting[-1])
    playable_variants(chosen.variant)
    return board_from_position(chosen.decode(array[None], normalized)[0])


def _makes(layout: Layout, planes: Array, normalized: bool) -> bool:
    try:
        return np.allclose(layout.encode(layout.decode(planes[None], normalized), normalized)[0], planes, atol=1e-3)
    except InputError:
        return False


def _order_of_size(size: int) -> PolicyOrder:
    """The flat list or map, of any variant, that has this many entries."""
    layouts = [layout for layout in LAYOUTS.values() if layout.variant != XIANGQI]
    orders = {order.size: order for layout in layouts for order in (layout.policy(True), layout.policy())}
    if size not in orders:
        raise InputError(f"A policy has {', '.join(map(str, sorted(orders)))} entries, not {size}.")
    return orders[size]


def move_to_policy(move: chess.Move, mirror_policy: bool = False, *, variant: str = "crazyhouse") -> Array:
    """A one-hot bool vector over the flat labels. Set `mirror_policy` for a move by Black, except in racing kings."""
    order = _order_of_size(find_layout(None, variant_name(variant)).policy(flat=True).size)
    index = order.index[move_from_chess(move) ^ MIRROR_RANKS * mirror_policy]
    if index < 0:
        raise InputError(f"The move {move.uci()} has no place in the policy of {variant}.")
    one_hot: Array = np.arange(order.size) == index
    return one_hot


def policy_to_move(policy_vec_clean: ArrayLike, mirror_policy: bool = False) -> chess.Move:
    """The move with the highest entry, legal or not, in a flat or map policy. Set `mirror_policy` for Black."""
    policy = np.ravel(np.asarray(policy_vec_clean))
    labels = _order_of_size(len(policy)).labels
    best = labels[np.where(labels == NO_MOVE, -np.inf, policy).argmax()]
    return move_to_chess(int(best ^ MIRROR_RANKS * mirror_policy))


def policy_to_moves(
    board: chess.Board, policy_vec: ArrayLike, normalize: bool = True
) -> tuple[list[chess.Move], Array]:
    """The legal moves, best first, and their probabilities from a flat or map policy.

    With `normalize` they sum to one. Raises InputError if there is no legal move.
    """
    policy = np.ravel(np.asarray(policy_vec, np.float64))
    order = _order_of_size(len(policy))
    moves = list(board.legal_moves)
    if not moves:
        raise InputError(f"There is no legal move in {board.fen()!r}.")
    p = position_from_board(board)[0]
    places = order.index[[policy_label(p, move_from_chess(move, board)) for move in moves]]
    if places.min() < 0:
        raise InputError(f"A policy of {len(policy)} entries has no place for {moves[places.argmin()].uci()}.")
    chances = policy[places]
    if normalize and chances.min() < 0:
        raise InputError("The policy has negative entries. Apply a softmax to a network's logits first.")
    if normalize:
        chances = chances / chances.sum() if chances.any() else np.full(len(moves), 1 / len(moves))
    ranking = np.argsort(-chances, kind="stable")
    return [moves[i] for i in ranking], chances[ranking]


def policy_to_best_move(board: chess.Board, policy_vec: ArrayLike, normalize: bool = True) -> tuple[chess.Move, float]:
    """The first entry of `policy_to_moves`."""
    moves, chances = policy_to_moves(board, policy_vec, normalize)
    return moves[0], float(chances[0])


def flat_to_map(labels: int) -> tuple[Array, int]:
    """For a flat policy of this length: the map index of each label, and the map's size."""
    for layout in LAYOUTS.values():
        if layout.policy(flat=True).size == labels:
            return layout.policy().index[layout.policy(flat=True).labels], layout.policy().size
    raise InputError(f"No flat policy has {labels} entries.")
