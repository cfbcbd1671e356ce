"""Spin locks, for threads that share records and hold each only for moments.

A record needs a field `lock`, which is 0 while it is free. Interpreted kernels run on one thread, and never wait.
"""

from typing import Any, Protocol

from llvmlite import binding, ir
from numba.core import cgutils, types

from crazyengine.jit import compiled_as

_BYTE = ir.IntType(8)


class Lockable(Protocol):
    lock: int


def _lock_byte(context: Any, builder: Any, record_type: Any, record: Any) -> Any:
    return cgutils.get_record_member(builder, record, record_type.offset("lock"), _BYTE)


def _pause(builder: Any) -> None:
    """Tell an x86 processor that this is a waiting loop, so that it leaves the core to its other thread."""
    if binding.get_process_triple().startswith("x86_64"):
        function_type = ir.FunctionType(ir.VoidType(), [])
        builder.call(cgutils.get_or_insert_function(builder.module, function_type, "llvm.x86.sse2.pause"), [])


def _spin_until_acquired(typing_context: Any, record: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lock = _lock_byte(context, builder, record, arguments[0])
        attempt = builder.append_basic_block("attempt")
        wait = builder.append_basic_block("wait")
        acquired = builder.append_basic_block("acquired")
        builder.branch(attempt)
        builder.position_at_end(attempt)
        was_held = builder.atomic_rmw("xchg", lock, _BYTE(1), "acquire")
        builder.cbranch(cgutils.is_null(builder, was_held), acquired, wait)

        # A waiting thread only reads, since each write would take the cache line away from the holder.
        builder.position_at_end(wait)
        _pause(builder)
        is_held = builder.load_atomic(lock, "monotonic", align=1, typ=_BYTE)
        builder.cbranch(cgutils.is_null(builder, is_held), attempt, wait)
        builder.position_at_end(acquired)

    return types.void(record), generate


def _store_release(typing_context: Any, record: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store_atomic(_BYTE(0), _lock_byte(context, builder, record, arguments[0]), "release", align=1)

    return types.void(record), generate


@compiled_as(_spin_until_acquired)
def acquire(record: Lockable) -> None:
    record.lock = 1


@compiled_as(_store_release)
def release(record: Lockable) -> None:
    record.lock = 0
