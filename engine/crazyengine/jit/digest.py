"""A digest of everything that goes into a kernel's machine code.

Numba copies the values of globals and the code of callees into a kernel, wherever they are defined. The digest
therefore follows the names that the kernel uses. An edit changes it only for the kernels that depend on the edit, and
a comment changes none.
"""

import functools
import hashlib
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core import dispatcher, extending, types


@functools.cache
def kernel_digest(function: FunctionType) -> str:
    """Return a hash of the function's code, and of the constants, tables and kernels that it uses, to any depth.

    A kernel may call itself, but two kernels may not call each other.
    """
    # Compiled code finds its module by name when it is loaded, so a kernel that has moved is another kernel.
    facts = [function.__module__, function.__qualname__, repr(function.__defaults__)]
    names: list[str] = []
    for code in _code_objects(function.__code__):
        literals = [value for value in code.co_consts if not isinstance(value, CodeType)]
        literals = [None if value is function.__doc__ else value for value in literals]
        facts += [code.co_code.hex(), repr(code.co_names), repr(literals)]
        names += code.co_names
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    facts += [_describe(value, names) for value in used if getattr(value, "py_func", value) is not function]
    return hashlib.sha256("\n".join(facts).encode()).hexdigest()


def describe_type(kind: Any) -> str:
    """Return a text that stands for an argument's type. Unlike Numba's, it covers a tuple's fields and kernels."""
    if isinstance(kind, types.BaseNamedTuple):
        named_tuple: Any = kind
        members = ", ".join(describe_type(member) for member in named_tuple.types)
        attributes = vars(named_tuple.instance_class).values()
        kernels = "".join(_describe(value, []) for value in attributes if isinstance(value, dispatcher.Dispatcher))
        return f"{_describe(named_tuple.instance_class, [])}({members}){kernels}"
    return repr(kind)


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    """The code of a function, and of the functions and lambdas inside it."""
    yield code
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield from _code_objects(value)


def _describe(value: Any, names: list[str]) -> str:
    """A text that changes when a global does. Of a module, only the `names` that the kernel uses count."""
    if isinstance(value, dispatcher.Dispatcher):
        return f"{kernel_digest(value.py_func)} {sorted(value.targetoptions.items())}"
    if isinstance(value, extending._Intrinsic):
        return kernel_digest(value._defn)
    if isinstance(value, ModuleType):
        if _is_library(value):
            return value.__name__
        return repr([_describe(vars(value)[name], []) for name in names if name in vars(value)])
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, tuple):
        return repr([_describe(member, names) for member in value])
    if isinstance(value, type):
        return f"{value.__module__}.{value.__name__} {getattr(value, '_fields', '')}"
    if isinstance(value, FunctionType) and not _is_library(sys.modules[value.__module__]):
        return kernel_digest(value)  # An intrinsic may call plain functions while it generates its instructions.
    if callable(value) and hasattr(value, "__name__"):
        return f"{value.__module__}.{value.__name__}"
    return f"{type(value).__name__} {value!r}"


def _is_library(module: ModuleType) -> bool:
    """Whether Numba translates the module's functions itself, so that its version stands for them."""
    return module.__name__.partition(".")[0] in ("numpy", "numba", "llvmlite", *sys.stdlib_module_names)
