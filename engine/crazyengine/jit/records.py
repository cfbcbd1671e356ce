"""Records, which kernels keep in structured arrays. A Protocol declares one for readers, mypy and NumPy alike."""

from collections.abc import MutableSequence
from typing import Annotated, Any, get_type_hints

import numpy as np

# A plain int or float has 64 bits.
Flag = Annotated[bool, np.bool_]
Int8 = Annotated[int, np.int8]
Int16 = Annotated[int, np.int16]
Int32 = Annotated[int, np.int32]
Float32 = Annotated[float, np.float32]
Ints = MutableSequence[int]  # It is annotated with its elements' type and their number.

_PLAIN_TYPES: dict[type, Any] = {int: [np.int64], float: [np.float64]}


def record_dtype(record: type) -> np.dtype[Any]:
    """Return the dtype that has a Protocol's fields, in their order."""
    hints = get_type_hints(record, include_extras=True)
    fields: list[Any] = [(name, *(_PLAIN_TYPES.get(hint) or hint.__metadata__)) for name, hint in hints.items()]
    return np.dtype(fields, align=True)
