"""How hot loops are compiled.

A kernel cannot allocate and checks no bounds: its caller provides every buffer and has validated the input.
Bitboards are signed 64-bit integers, since Numba turns a mix of signed and unsigned ones into floats.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from crazyengine.callees import Kernel
from crazyengine.kernel_cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])

Array = np.ndarray[Any, np.dtype[Any]]
"""Any NumPy array. Its element type and shape are stated where it is made."""


def constant(value: int) -> int:
    """A number as a signed 64-bit integer. A plain int with the top bit set would be unsigned in a kernel."""
    return cast(int, np.array(value % 2**64, np.uint64).view(np.int64)[()])


def _compile(function: F, forceinline: bool) -> F:
    options = {
        "nopython": True,
        "nogil": True,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        # Reference counting makes kernels that pass arrays around several times slower.
        "_nrt": False,
        # If this is left out, a function takes it from its caller and may be copied into the code many times.
        "forceinline": forceinline,
    }
    dispatcher: Any = Kernel(function, options)
    dispatcher._cache = KernelCache(function, dispatcher.targetoptions)
    return cast(F, dispatcher)


def kernel(function: F) -> F:
    """Compile a function on first use and keep the result on disk."""
    return _compile(function, forceinline=False)


def inline(function: F) -> F:
    """A small kernel that is copied into its callers."""
    return _compile(function, forceinline=True)


def unchecked(function: F, *examples: object) -> F:
    """A kernel for exactly the types of some arguments. Its calls skip the type check, which is slow for tuples."""
    dispatcher: Any = function
    return cast(F, dispatcher.compile(tuple(map(numba.typeof, examples))))
