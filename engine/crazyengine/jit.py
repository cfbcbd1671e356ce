"""How hot loops are compiled.

A kernel cannot allocate and checks no bounds: its caller provides every buffer and has validated the input.
Bitboards are signed 64-bit integers, since Numba turns a mix of signed and unsigned ones into floats.
"""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import config

F = TypeVar("F", bound=Callable[..., Any])

Array = np.ndarray[Any, np.dtype[Any]]
"""Any NumPy array. Its element type and shape are stated where it is made."""

_ENGINE = Path(__file__).parent
_settings: Any = config


def constant(value: int) -> int:
    """A 64-bit constant. A plain int would make Numba compile each callee again for that very value."""
    return cast(int, np.array(value % 2**64, np.uint64).view(np.int64)[()])


def cache_root() -> Path:
    return Path(_settings.CACHE_DIR or platformdirs.user_cache_path("deepcrazyhouse") / "kernels")


@functools.cache
def _cache_folder(package: Path) -> str:
    # Numba misses a change in a callee's file, so the folder is named after every source a kernel can reach.
    digest = hashlib.sha256(str(_settings.BOUNDSCHECK).encode())
    for folder in (_ENGINE / "rules", _ENGINE / "encoding", package):
        for source in sorted(folder.glob("*.py")):
            digest.update(source.read_bytes())
    digest.update(Path(__file__).read_bytes())
    return str(cache_root() / digest.hexdigest()[:16])


def _compile(function: F, **options: bool) -> F:
    own_folder = _settings.CACHE_DIR
    _settings.CACHE_DIR = _cache_folder(Path(inspect.getfile(function)).parent)
    try:
        # Reference counting (_nrt) makes kernels that pass arrays around several times slower.
        njit: Any = numba.njit
        return cast(F, njit(cache=True, nogil=True, error_model="numpy", _nrt=False, **options)(function))
    finally:
        _settings.CACHE_DIR = own_folder


def kernel(function: F) -> F:
    """Compile a function on first use and keep the result on disk."""
    return _compile(function)


def inline(function: F) -> F:
    """A small kernel that is copied into its callers."""
    return _compile(function, forceinline=True)


def unchecked(function: F, *examples: object) -> F:
    """A kernel for exactly the types of some arguments. Its calls skip the type check, which is slow for tuples."""
    dispatcher: Any = function
    return cast(F, dispatcher.compile(tuple(map(numba.typeof, examples))))
