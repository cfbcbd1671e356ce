"""An exponential for softmax loops."""

from typing import Any

import numpy as np

from crazyengine.jit import inline

_LOWEST_EXPONENT = np.float32(-32)


@inline
def quick_exp(exponent: Any) -> Any:
    """Return the exponential of a float32 up to 0, to four digits. Unlike `math.exp`, it lets a loop be vectorized."""
    # Taylor's series is good for a small part of the exponent, and squaring restores the rest.
    part = (_LOWEST_EXPONENT if exponent < _LOWEST_EXPONENT else exponent) * np.float32(1 / 64)
    result = np.float32(1)
    for term in range(7, 0, -1):
        result = np.float32(1) + result * part * np.float32(1 / term)
    for _ in range(6):
        result *= result
    return result
