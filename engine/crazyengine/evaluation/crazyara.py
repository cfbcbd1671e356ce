"""Planes and policies for python-chess boards and moves, under CrazyAra's names."""

import contextlib
from collections.abc import Sequence

import chess
import numpy as np
from numpy.typing import ArrayLike

from crazyengine.convolutional.layout import PlaneLayout, as_plane_layout
from crazyengine.convolutional.layouts import PLANE_LAYOUTS, fitting_layouts
from crazyengine.encoding.policy import PolicyOrder, legal_entries
from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.kinds import find_layout
from crazyengine.rules.boards import board_from_position, move_from_chess, move_to_chess, positions_of_game
from crazyengine.rules.lookup import variant_name
from crazyengine.rules.moves import MIRROR_RANKS, NO_MOVE
from crazyengine.rules.position import HISTORY_LENGTH, MAX_REPETITIONS
from crazyengine.rules.variants import ALL_VARIANTS, NOT_PLAYED, XIANGQI, variant_of

_VARIANT_OF_MODE = {0: "crazyhouse", 1: ALL_VARIANTS, 2: "chess"}


def _layout_name_of_mode(mode: int | None) -> str | None:
    """The name of the layout that CrazyAra uses in one of its modes."""
    if mode is None:
        return None
    if mode not in _VARIANT_OF_MODE:
        raise InputError(f"CrazyAra's mode {mode} is not supported: use 0 (crazyhouse), 1 (all variants) or 2 (chess).")
    return find_layout("crazyara", _VARIANT_OF_MODE[mode]).name


def board_to_planes(
    board: chess.Board,
    board_occ: int | None = None,
    normalize: bool = True,
    mode: int | None = None,
    last_moves: Sequence[chess.Move | None] | None = None,
    *,
    layout: str | None = None,
) -> Array:
    """A board's input as [channels, 8, 8]: float32, or the int16 that datasets store if `normalize` is false.

    `layout` defaults to that of the board's variant. CrazyAra's `mode` 0, 1 or 2 chooses crazyhouse-v1, lichess-v3 or
    chess-v3 instead. The history comes from `board.move_stack`, unless `board_occ` (the number of earlier occurrences)
    or `last_moves` (newest first) replace it.
    A sparse layout gives a row of features instead. `crazyengine.evaluation.boards` names the moves of its logits.
    Raises InputError for an impossible position or a layout of another variant.
    """
    chosen = find_layout(layout or _layout_name_of_mode(mode), variant_of(board).name)
    position = positions_of_game(board)[-1:]
    if board_occ is not None:
        position["repetitions"] = min(board_occ, MAX_REPETITIONS)
    if last_moves is not None:
        history = np.full(HISTORY_LENGTH, NO_MOVE)
        for age, move in enumerate(list(last_moves)[:HISTORY_LENGTH]):
            if move:
                history[age] = move_from_chess(move)
        position["last_moves"] = history
    inputs = chosen.encode(position) if normalize else as_plane_layout(chosen).encode(position, normalize=False)
    row: Array = inputs[0]
    return row


def planes_to_board(
    planes: ArrayLike, normalized_input: bool | None = None, mode: int | None = None, *, layout: str | None = None
) -> chess.Board:
    """The board that the planes show. Its move stack is empty.

    By default, the layout is the one that makes such planes, and they count as normalized if they hold a fraction.
    A layout without a colour plane, such as chess-v3, gives the position as the side to move sees it, with White to
    move.
    """
    array = np.asarray(planes)
    normalized = bool(np.any(array % 1)) if normalized_input is None else normalized_input
    name = layout or _layout_name_of_mode(mode)
    chosen = as_plane_layout(find_layout(name)) if name else _guess_layout(array, normalized)
    if chosen.variant == XIANGQI:
        raise InputError(NOT_PLAYED)
    return board_from_position(chosen.decode(array[None], normalized)[0])


def _guess_layout(planes: Array, normalized: bool) -> PlaneLayout:
    """Among the layouts of the planes' shape, find the first that reproduces them, or else take the last."""
    candidates = fitting_layouts(planes.shape)
    if not candidates:
        raise InputError(f"No layout has planes of the shape {planes.shape}.")
    for layout in candidates[:-1]:
        with contextlib.suppress(InputError):
            positions = layout.decode(planes[None], normalized)
            if np.allclose(layout.encode(positions, normalized)[0], planes, atol=1e-3):
                return layout
    return candidates[-1]


def _order_of_size(size: int) -> PolicyOrder:
    """The flat list or the map, of any variant but xiangqi, that has this many entries."""
    orders = {}
    for layout in PLANE_LAYOUTS.values():
        if layout.variant != XIANGQI:
            for order in (layout.policy(flat=True), layout.policy(flat=False)):
                orders[order.size] = order
    if size not in orders:
        sizes = ", ".join(str(known) for known in sorted(orders))
        raise InputError(f"A policy has {sizes} entries, not {size}.")
    return orders[size]


def move_to_policy(move: chess.Move, mirror_policy: bool = False, *, variant: str = "crazyhouse") -> Array:
    """A move as a flat policy, one-hot and bool. Set `mirror_policy` for a move by Black, except in racing kings."""
    layout = as_plane_layout(find_layout(None, variant_name(variant)))
    order = _order_of_size(layout.policy(flat=True).size)  # This refuses xiangqi.
    label = move_from_chess(move)
    if mirror_policy:
        label ^= MIRROR_RANKS
    entry = order.index[label]
    if entry < 0:
        raise InputError(f"The move {move.uci()} has no place in the policy of {variant}.")
    one_hot: Array = np.arange(order.size) == entry
    return one_hot


def policy_to_move(policy_vec_clean: ArrayLike, mirror_policy: bool = False) -> chess.Move:
    """The move with the highest entry, legal or not, in a flat or map policy. Set `mirror_policy` for Black."""
    policy = np.ravel(np.asarray(policy_vec_clean))
    labels = _order_of_size(len(policy)).labels
    without_gaps = np.where(labels == NO_MOVE, -np.inf, policy)
    label = labels[without_gaps.argmax()]
    if mirror_policy:
        label ^= MIRROR_RANKS
    return move_to_chess(int(label))


def policy_to_moves(
    board: chess.Board, policy_vec: ArrayLike, normalize: bool = True
) -> tuple[list[chess.Move], Array]:
    """The legal moves, best first, and their probabilities from a flat or map policy.

    With `normalize`, the probabilities add up to one. Raises InputError if there is no legal move.
    """
    policy = np.ravel(np.asarray(policy_vec, np.float64))
    moves, entries = legal_entries(board, _order_of_size(len(policy)))
    probabilities = policy[entries]
    if normalize:
        probabilities = _normalized(probabilities)
    ranking = np.argsort(-probabilities, kind="stable")
    return [moves[i] for i in ranking], probabilities[ranking]


def _normalized(weights: Array) -> Array:
    """Scale weights so that they add up to one. If all are zero, they become equal."""
    if weights.min() < 0:
        raise InputError("The policy has negative entries. Apply a softmax to a network's logits first.")
    if not weights.any():
        return np.full(len(weights), 1 / len(weights))
    probabilities: Array = weights / weights.sum()
    return probabilities


def policy_to_best_move(board: chess.Board, policy_vec: ArrayLike, normalize: bool = True) -> tuple[chess.Move, float]:
    """The best legal move and its probability, as `policy_to_moves` gives them."""
    moves, probabilities = policy_to_moves(board, policy_vec, normalize)
    return moves[0], float(probabilities[0])


def flat_to_map(labels: int) -> tuple[Array, int]:
    """For the flat policy with this many labels, return each label's entry in the map, and the map's size."""
    for layout in PLANE_LAYOUTS.values():
        flat_order = layout.policy(flat=True)
        if flat_order.size == labels:
            map_order = layout.policy(flat=False)
            return map_order.index[flat_order.labels], map_order.size
    raise InputError(f"No flat policy has {labels} entries.")
