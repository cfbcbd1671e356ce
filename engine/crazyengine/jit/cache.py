"""Compiled kernels on disk.

Numba's own cache misses a change in a callee's file, shares an index that two processes can mix up, and fails on a
full disk or a damaged file. Here each kernel is one file with a checksum, and any fault only costs a compilation.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import sys
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, serialize, sigutils

from crazyengine.jit.digest import describe_type, kernel_digest

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_MAX_SECONDS_FOR_ANOTHER_PROCESS = 120  # After that it may have been paused, and this process compiles too.


def cache_root() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("deepcrazyhouse") / "kernels")


@functools.cache
def _folder() -> Path:
    """Return the folder, named after what all kernels share: the compiler, its settings, and how we drive it."""
    settings: Any = numba.config
    digest = hashlib.sha256(f"{sys.version_info[:2]} {numba.__version__} {settings.BOUNDSCHECK}".encode())
    digest.update(Path(__file__).with_name("dispatcher.py").read_bytes())
    return cache_root() / digest.hexdigest()[:16]


@functools.cache
def _warn_once(cause: str | None) -> None:
    logging.getLogger(__name__).warning(
        "Compiled code cannot be kept in %s (%s), so every start is slow. Set NUMBA_CACHE_DIR to another folder.",
        cache_root(),
        cause,
    )


class KernelCache(caching.NullCache):
    """The cache of one kernel. Numba calls it once for each set of argument types, which it calls an overload."""

    def __init__(self, function: Any, options: Mapping[str, object]) -> None:
        self._function = function
        self._options = options
        module_name = function.__module__.rpartition(".")[2]
        self._name = f"{module_name}.{function.__name__}"

    def _file(self, signature: Any, codegen: Any) -> Path:
        argument_types, return_type = sigutils.normalize_signature(signature)
        instruction_set = codegen.magic_tuple()
        facts = (
            kernel_digest(self._function),
            sorted(self._options.items()),
            [describe_type(kind) for kind in argument_types],
            return_type,
            instruction_set,
        )
        key = hashlib.sha256(repr(facts).encode()).hexdigest()[:24]
        return _folder() / f"{self._name}.{key}.nbc"

    def _read(self, signature: object, context: Any) -> bytes | None:
        try:
            content = self._file(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum = content[:_CHECKSUM_BYTES]
        code = content[_CHECKSUM_BYTES:]
        return code if checksum == hashlib.sha256(code).digest() else None

    def has_overload(self, signature: object, context: Any) -> bool:
        return self._read(signature, context) is not None

    @contextlib.contextmanager
    def locked(self, signature: object, context: Any) -> Iterator[None]:
        """Keep other processes from compiling this overload. The system frees the lock of a process that dies."""
        import filelock  # This takes a while, and a start with a full cache does without it.

        file = self._file(signature, context.codegen()).with_suffix(".lock")
        with contextlib.ExitStack() as held:
            # The lock only saves work, so a folder that cannot be locked is no reason to stop.
            with contextlib.suppress(OSError, NotImplementedError):
                held.enter_context(filelock.FileLock(file, timeout=_MAX_SECONDS_FOR_ANOTHER_PROCESS))
            yield

    def load_overload(self, signature: object, context: Any) -> Any:
        context.refresh()
        code = self._read(signature, context)
        return None if code is None else compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: object, result: Any) -> None:
        assert not result.library.has_dynamic_globals, f"{self._name} reads a table that is too large to be copied"
        file = self._file(signature, result.codegen)
        code = serialize.dumps(result._reduce())
        # Several processes may compile the same kernel at once, so each writes a draft of its own.
        draft = file.with_suffix(f".{uuid.uuid4().hex}.tmp")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(code).digest() + code)
            draft.replace(file)
        except OSError as error:
            _warn_once(error.strerror)
            with contextlib.suppress(OSError):
                draft.unlink()
