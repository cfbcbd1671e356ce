"""Compiled kernels on disk.

Numba's own cache misses a change in a callee's file, shares an index that two processes can mix up, and fails on a
full disk or a damaged file. Here each kernel is one checked file, and whatever goes wrong only costs a compilation.
"""

import contextlib
import functools
import hashlib
import inspect
import logging
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, serialize

_ENGINE = Path(__file__).parent
_CHECKSUM_BYTES = 32


def cache_root() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("deepcrazyhouse") / "kernels")


@functools.cache
def _folder(package: Path) -> Path:
    """It is named after every source that a kernel of the package can reach."""
    settings: Any = numba.config
    digest = hashlib.sha256(f"{sys.version_info[:2]} {numba.__version__} {settings.BOUNDSCHECK}".encode())
    for folder in (_ENGINE / "rules", _ENGINE / "encoding", package):
        for source in sorted(folder.glob("*.py")):
            digest.update(source.read_bytes())
    digest.update((_ENGINE / "jit.py").read_bytes())
    return cache_root() / digest.hexdigest()[:16]


@functools.cache
def _warn_once(cause: str | None) -> None:
    logging.getLogger(__name__).warning(
        "Compiled code cannot be kept in %s (%s), so every start is slow. Set NUMBA_CACHE_DIR to another folder.",
        cache_root(),
        cause,
    )


class KernelCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        source = Path(inspect.getfile(function))
        self._folder, self._name = _folder(source.parent), f"{source.stem}.{function.__name__}"

    def _file(self, signature: object, codegen: Any) -> Path:
        variant = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()[:16]
        return self._folder / f"{self._name}.{variant}.nbc"

    def load_overload(self, signature: object, context: Any) -> Any:
        context.refresh()
        try:
            content = self._file(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        intact = checksum == hashlib.sha256(code).digest()
        return compiler.CompileResult._rebuild(context, *pickle.loads(code)) if intact else None

    def save_overload(self, signature: object, result: Any) -> None:
        assert not result.library.has_dynamic_globals, f"{self._name} reads a table that is too large to be copied"
        file, code = self._file(signature, result.codegen), serialize.dumps(result._reduce())
        draft = file.with_suffix(f".{uuid.uuid4().hex}.tmp")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(code).digest() + code)
            draft.replace(file)
        except OSError as error:
            _warn_once(error.strerror)
            with contextlib.suppress(OSError):
                draft.unlink()
