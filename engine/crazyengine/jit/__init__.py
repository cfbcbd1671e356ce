"""Kernels: the hot loops, which Numba compiles.

A kernel cannot allocate and checks no bounds, so its caller provides every buffer and has validated the input.
Bitboards are signed 64-bit integers, because Numba turns a mix of signed and unsigned ones into floats.

`dispatcher` compiles a kernel, and `cache` keeps the result on disk under the key that `digest` gives. `interpreted`
runs the same source as plain Python: while the engine waits for the compiler, and always with NUMBA_DISABLE_JIT=1.
"""

import inspect
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic

from crazyengine.jit import intrinsics
from crazyengine.jit.cache import KernelCache
from crazyengine.jit.dispatcher import Kernel
from crazyengine.jit.interpreted import InterpretedKernel

Function = TypeVar("Function", bound=Callable[..., Any])

Array = np.ndarray[Any, np.dtype[Any]]
"""Any NumPy array. Its element type and shape are stated where it is made."""

as_float64 = cast(Callable[[float], float], np.float64)
"""Widens a number in a kernel, where `float` would leave a float32 as it is."""

as_int64 = cast(Callable[[int], int], np.int64)
"""Widens an integer in a kernel, where `int` would leave a small one as it is."""

unsigned = cast(Callable[[int], int], np.uint32)
"""Marks an index as not negative, which spares Numba's test for that."""

_IS_INTERPRETED = bool(cast(Any, numba.config).DISABLE_JIT)


def constant(value: int) -> int:
    """A number as a signed 64-bit integer. A plain int with the top bit set would be unsigned in a kernel."""
    return cast(int, np.array(value % 2**64, np.uint64).view(np.int64)[()])


def _make_kernel(function: Function, forceinline: bool, **more_options: str) -> Function:
    if _IS_INTERPRETED:
        return cast(Function, InterpretedKernel(function))
    options = {
        "nopython": True,
        "nogil": True,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        # Reference counting makes kernels that pass arrays around several times slower.
        "_nrt": False,
        # If this is left out, a function takes it from its caller and may be copied into the code many times.
        "forceinline": forceinline,
        **more_options,
    }
    dispatcher: Any = Kernel(function, options)
    dispatcher._cache = KernelCache(function, options)
    dispatcher.interpreted = InterpretedKernel(function)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile a function when it is first called, and keep the result on disk."""
    return _make_kernel(function, forceinline=False)


def inline(function: Function) -> Function:
    """Like `kernel`, for a function whose code is copied into each of its callers."""
    return _make_kernel(function, forceinline=True)


def macro(function: Function) -> Function:
    """Like `inline`, but copied before the code is typed. Only such a function can return a view or a record."""
    return _make_kernel(function, forceinline=True, inline="always")


def compiled_as(definition: Callable[..., Any]) -> Callable[[Function], Function]:
    """Let kernels use LLVM instructions in place of a function. `definition` is that of a Numba intrinsic.

    The function says in Python what the instructions do, and runs when kernels are interpreted.
    """

    def decorate(function: Function) -> Function:
        if _IS_INTERPRETED:
            return cast(Function, InterpretedKernel(function))
        instructions: Any = intrinsic(definition)
        instructions.interpreted = InterpretedKernel(function)
        return cast(Function, instructions)

    return decorate


@compiled_as(intrinsics.kernel_of_class)
def kernel_of(record: object, name: str) -> Callable[..., Any]:
    """Return a kernel that is a method of a named tuple. In this way a kernel takes other kernels as arguments.

    The caller is compiled once for each class, with the method's code in it, so the call costs no more than any other.
    """
    method: Callable[..., Any] = getattr(type(record), name)
    return interpret(method)


@compiled_as(intrinsics.mark_loop_for_vectors)
def vectorize_this_loop() -> None:
    """As the last statement of a loop's body, overrule the compiler if it expects no gain from vector instructions."""


@compiled_as(intrinsics.prefetch_element)
def prefetch(array: Array, index: int) -> None:
    """Ask the processor to load an element. That is only a hint, so in Python there is nothing to do."""


def as_python(function: Function) -> Function:
    """A kernel's own Python function, which needs no compiler. It must call no other kernel, and take plain numbers."""
    return cast(Function, inspect.unwrap(function))


class KernelLoader(Protocol):
    """Gives the form of a kernel that is to be called, for arguments like the examples. Three of them follow."""

    def __call__(self, function: Function, /, *examples: object, **named_examples: object) -> Function: ...


class NotCompiledError(Exception):
    """A kernel would have to be compiled first."""


def _signature(function: Any, *examples: object, **named_examples: object) -> tuple[Any, ...]:
    arguments = inspect.signature(function.py_func).bind(*examples, **named_examples).args
    return tuple(map(numba.typeof, arguments))


def compile_for(function: Function, /, *examples: object, **named_examples: object) -> Function:
    """The kernel's code for exactly the types of these example arguments.

    Its calls skip the type check, which tuples make slow. They must pass every argument by position.
    """
    if _IS_INTERPRETED:
        return function
    dispatcher: Any = function
    return cast(Function, dispatcher.compile(_signature(function, *examples, **named_examples)))


def require_compiled(function: Function, /, *examples: object, **named_examples: object) -> Function:
    """Raise NotCompiledError if `compile_for` would need the compiler. This neither loads code nor waits for it."""
    dispatcher: Any = function
    if not _IS_INTERPRETED and not dispatcher.is_compiled(_signature(function, *examples, **named_examples)):
        raise NotCompiledError
    return function


def interpret(function: Function, /, *examples: object, **named_examples: object) -> Function:
    """The kernel as plain Python, which is ready at once and some thousand times slower."""
    return cast(Function, cast(Any, function).interpreted)
