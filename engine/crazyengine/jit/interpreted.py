"""Running a kernel as plain Python, which needs no compiler, and which a debugger can step through.

Plain Python differs from compiled code in two ways that matter. Its integers do not wrap around at 64 bits, and NumPy's
small ones overflow early. So every integer that a kernel is given, reads or counts is made a NumPy int64. And NumPy's
records have no attributes, so arrays and records are handed to the kernel in thin wrappers.
"""

import functools
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np


class Unwrapped(np.ndarray[Any, Any]):
    """An array that passes between kernels as it is, because it stands for a register."""


class _ArrayInKernel:
    def __init__(self, array: Any) -> None:
        self._wrapped = array
        self.shape = array.shape

    def __len__(self) -> int:
        return len(self._wrapped)

    def __iter__(self) -> Iterator[Any]:
        return map(_into_kernel, self._wrapped)

    def __getitem__(self, index: Any) -> Any:
        return _into_kernel(self._wrapped[_as_index(index)])

    def __setitem__(self, index: Any, value: Any) -> None:
        self._wrapped[_as_index(index)] = _unwrapped(value)

    def __array__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._wrapped.__array__(*arguments, **keywords)

    def __repr__(self) -> str:
        return repr(self._wrapped)


class _RecordInKernel:
    def __init__(self, record: np.void) -> None:
        vars(self)["_wrapped"] = record

    def __getattr__(self, field: str) -> Any:
        if field not in self._wrapped.dtype.names:
            raise AttributeError(field)
        return _into_kernel(self._wrapped[field])

    def __setattr__(self, field: str, value: Any) -> None:
        self._wrapped[field] = value

    def __repr__(self) -> str:
        return repr({field: self._wrapped[field] for field in self._wrapped.dtype.names})


_TYPES_IN_KERNEL = {np.int64, np.float32, float, bool, Unwrapped, _ArrayInKernel, _RecordInKernel}


def _as_index(index: Any) -> Any:
    """Turn a bool into an int, since NumPy would take it for a mask."""
    return int(index) if isinstance(index, bool | np.bool_) else index


def _unwrapped(value: Any) -> Any:
    return value._wrapped if isinstance(value, _ArrayInKernel | _RecordInKernel) else value


def _map_tuple(convert: Callable[[Any], Any], members: tuple[Any, ...]) -> tuple[Any, ...]:
    """Convert each member. A named tuple keeps its class."""
    make: Callable[[Any], tuple[Any, ...]] = getattr(members, "_make", tuple)
    return make(map(convert, members))


def _into_kernel(value: Any) -> Any:
    if type(value) in _TYPES_IN_KERNEL:
        return value
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer):
        return np.int64(value)
    if isinstance(value, np.void):
        return _RecordInKernel(value)
    if isinstance(value, np.ndarray):
        return _ArrayInKernel(value)
    if isinstance(value, tuple):
        return _map_tuple(_into_kernel, value)
    return value


def _out_of_kernel(value: Any) -> Any:
    if isinstance(value, tuple):
        return _map_tuple(_out_of_kernel, value)
    return value.item() if isinstance(value, np.generic) else _unwrapped(value)


def _range_of_int64(*bounds: int) -> Iterator[np.int64]:
    return map(np.int64, range(*bounds))


class InterpretedKernel:
    def __init__(self, function: Any) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self.interpreted = self

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        # Compiled code wraps around and divides by zero in silence.
        with np.errstate(all="ignore"):
            return _out_of_kernel(self._call_from_kernel(*arguments, **keywords))

    def _call_from_kernel(self, *arguments: Any, **keywords: Any) -> Any:
        keywords = {name: _into_kernel(value) for name, value in keywords.items()}
        return _into_kernel(self._with_kernel_globals(*map(_into_kernel, arguments), **keywords))

    @functools.cached_property
    def _with_kernel_globals(self) -> Callable[..., Any]:
        """The function's own code, which sees its module's tables in wrappers too."""
        function = self._function
        seen_globals = {**function.__globals__, "range": _range_of_int64}
        for name in seen_globals.keys() & set(function.__code__.co_names):
            seen_globals[name] = _global_in_kernel(seen_globals[name])
        return FunctionType(function.__code__, seen_globals, function.__name__, function.__defaults__)


class _ModuleInKernel:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        value = _global_in_kernel(getattr(self._module, name))
        setattr(self, name, value)
        return value


def _global_in_kernel(value: Any) -> Any:
    if isinstance(value, ModuleType):
        return _ModuleInKernel(value)
    if isinstance(value, np.ndarray):
        return _ArrayInKernel(value)
    # Every kernel has this attribute, whether it is compiled or not.
    if hasattr(value, "interpreted"):
        return value.interpreted._call_from_kernel
    return value
