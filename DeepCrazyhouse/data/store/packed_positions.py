"""The stored form of the positions at which chains start."""

import numpy as np

from crazyengine.jit import Array
from crazyengine.rules.lookup import stored_variant
from crazyengine.rules.position import POCKET_PIECES, POSITION
from crazyengine.rules.table import LICHESS_ROWS
from crazyengine.rules.variants import variant_with_code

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


_DESIGNED = -1  # The stored code of a variant beyond those of Lichess. Its part has its name.


def _converted(positions: Array, dtype: np.dtype[np.void]) -> Array:
    converted = np.zeros(len(positions), dtype)
    for name in set(_STORED_POSITION.names or ()) - {"pockets"}:
        converted[name] = positions[name]
    for color in range(2):
        # No reader of scored positions lets a king into a pocket.
        source = color * positions["pockets"].shape[1] // 2
        target = color * converted["pockets"].shape[1] // 2
        pocket = positions["pockets"][:, source : source + POCKET_PIECES]
        converted["pockets"][:, target : target + POCKET_PIECES] = pocket
    return converted


def designed_variant_of(positions: Array) -> str | None:
    """Return the name that must be stored beside the packed positions, if their variant is not one of Lichess."""
    code = positions["variant"].max(initial=0)
    return variant_with_code(code).name if code >= LICHESS_ROWS else None


def pack_positions(positions: Array) -> Array:
    """Return the first byte of each position, then the second and so on. Like bytes compress well side by side."""
    stored = _converted(positions, _STORED_POSITION)
    stored["variant"][positions["variant"] >= LICHESS_ROWS] = _DESIGNED
    return stored.view(np.uint8).reshape(len(positions), -1).T.ravel()


def unpack_positions(packed: Array, designed_variant: str | None = None) -> Array:
    """Undo `pack_positions`. Raises ValueError if the bytes do not make whole positions."""
    positions = _converted(packed.reshape(_STORED_POSITION.itemsize, -1).T.ravel().view(_STORED_POSITION), POSITION)
    if designed_variant:
        positions["variant"] = stored_variant(designed_variant).code
    return positions
