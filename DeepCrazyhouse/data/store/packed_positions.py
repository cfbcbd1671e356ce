"""The stored form of the positions at which chains start."""

import numpy as np

from crazyengine.jit import Array
from crazyengine.rules.position import POSITION

STARTS = "starts"  # the name of their array in a part

# This is spelt out, because the files must stay as they are if the engine's record changes.
_STORED_POSITION = np.dtype(
    [
        ("pieces", "<i8", 6),
        ("colors", "<i8", 2),
        ("promoted", "<i8"),
        ("castling", "<i8"),
        ("halfmove_clock", "<i2"),
        ("fullmove_number", "<i2"),
        ("pockets", "i1", 10),
        ("checks_given", "i1", 2),
        ("side", "i1"),
        ("en_passant", "i1"),
        ("variant", "i1"),
        ("chess960", "i1"),
    ]
)


def _converted(positions: Array, dtype: np.dtype[np.void]) -> Array:
    converted = np.zeros(len(positions), dtype)
    for name in _STORED_POSITION.names or ():
        converted[name] = positions[name]
    return converted


def pack_positions(positions: Array) -> Array:
    """Return the first byte of each position, then the second and so on. Like bytes compress well side by side."""
    return _converted(positions, _STORED_POSITION).view(np.uint8).reshape(len(positions), -1).T.ravel()


def unpack_positions(packed: Array) -> Array:
    """Undo `pack_positions`. Raises ValueError if the bytes do not make whole positions."""
    return _converted(packed.reshape(_STORED_POSITION.itemsize, -1).T.ravel().view(_STORED_POSITION), POSITION)
