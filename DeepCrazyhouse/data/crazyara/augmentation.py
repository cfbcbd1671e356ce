"""CrazyAra's augmentation of xiangqi arrays."""

from crazyengine.convolutional.xiangqi import XIANGQI_LAYOUT, flip_moves
from crazyengine.errors import InputError
from crazyengine.jit import Array


def augment(x: Array, y_policy: Array) -> None:
    """Swap left and right in xiangqi planes and in their flat or map policies, in place.

    The arrays may hold one sample or many. Raises InputError for the planes of another game.
    """
    if x.shape[-3:] != XIANGQI_LAYOUT.shape:
        raise InputError(f"augment is for xiangqi planes of {XIANGQI_LAYOUT.shape}, not {x.shape[-3:]}.")
    order = XIANGQI_LAYOUT.policy_of_size(y_policy.shape[-1])
    mirrored_entries = order.index[flip_moves(order.labels, axis=1)]
    is_move = order.labels > 0  # The map has gaps, which must stay zero.
    x[...] = x[..., ::-1]
    y_policy[...] = y_policy[..., mirrored_entries] * is_move
