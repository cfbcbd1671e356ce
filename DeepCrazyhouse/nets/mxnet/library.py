"""Gets MXNet's last release to load on a current NumPy, and to use the processor well."""

import contextlib
import functools
import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import threadpoolctl

from crazyengine.cores import usable_cores
from crazyengine.errors import MissingLibraryError
from crazyengine.jit import Array

_STDERR = 2  # the file descriptor


@contextlib.contextmanager
def without_native_messages() -> Iterator[None]:
    """Discard what is written to standard error, including the messages of MXNet's C++ code."""
    sys.stderr.flush()
    original = os.dup(_STDERR)
    sink = os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, _STDERR)
    try:
        yield
    finally:
        os.dup2(original, _STDERR)
        os.close(original)
        os.close(sink)


@functools.cache
def import_mxnet() -> Any:
    """Return the `mxnet` module, which a plain import cannot load on a current NumPy.

    Raises MissingLibraryError, which is an InputError, if MXNet does not load.
    """
    vars(np).setdefault("bool", bool)  # MXNet uses this alias, which NumPy 1.24 removed.
    # This engine runs operators on the calling thread. Only then can the number of threads be set later, and only then
    # is an error raised by the call that caused it.
    os.environ.setdefault("MXNET_ENGINE_TYPE", "NaiveEngine")
    # Without this setting, MXNet takes only half of the cores.
    os.environ.setdefault("OMP_NUM_THREADS", str(usable_cores()))
    try:
        with warnings.catch_warnings(action="ignore"), without_native_messages():
            import mxnet

            # The engine prints a message when it starts, so it is started here, where that is discarded.
            mxnet.nd.zeros(1).wait_to_read()
    except (ImportError, OSError, AttributeError) as error:
        raise MissingLibraryError(
            f"Gluon needs MXNet, which does not load ({error}). On Linux x86-64 with Python 3.11 or 3.12, install it "
            "with: pip install mxnet==1.9.1. Elsewhere, use --framework pytorch."
        ) from error
    return mxnet


def has_mxnet() -> bool:
    try:
        import_mxnet()
    except MissingLibraryError:
        return False
    return True


@contextlib.contextmanager
def mxnet_threads(count: int) -> Iterator[None]:
    """Let MXNet compute on `count` threads."""
    import_mxnet()
    # BLAS gets one thread: it only multiplies small matrices, and its idle threads would spin against those of the
    # convolutions. The limit for OpenMP comes second, because limiting MXNet's own BLAS also limits OpenMP.
    with threadpoolctl.threadpool_limits(1, "blas"), threadpoolctl.threadpool_limits(count, "openmp"):
        yield


def zero_copy(array: Array) -> Any:
    """Return an NDArray on the same memory. MXNet marks its argument as read-only, so it is given a view."""
    return import_mxnet().nd.from_numpy(np.ascontiguousarray(array).view(), zero_copy=True)
