"""Getting MXNet's last release to load, and to use the processor well."""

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
from crazyengine.errors import InputError


@contextlib.contextmanager
def without_native_messages() -> Iterator[None]:
    sys.stderr.flush()
    original, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
        os.close(sink)


@functools.cache
def import_mxnet() -> Any:
    """The `mxnet` module, which a plain import cannot load on current NumPy. Raises InputError if it is missing."""
    vars(np).setdefault("bool", bool)
    # Run operators on the calling thread: only then can the thread count be set later, and errors arrive in place.
    os.environ.setdefault("MXNET_ENGINE_TYPE", "NaiveEngine")
    os.environ.setdefault("OMP_NUM_THREADS", str(usable_cores()))  # unset, MXNet takes half of the cores
    try:
        with warnings.catch_warnings(action="ignore"), without_native_messages():
            import mxnet

            mxnet.nd.zeros(1).wait_to_read()  # starts the engine, which announces itself
    except (ImportError, OSError, AttributeError) as error:
        raise InputError(
            f"Gluon needs MXNet, which does not load ({error}). On Linux x86-64 with Python 3.11 or 3.12, install it "
            "with: pip install mxnet==1.9.1. Elsewhere, use --framework pytorch."
        ) from error
    return mxnet


def has_mxnet() -> bool:
    try:
        import_mxnet()
    except InputError:
        return False
    return True


@contextlib.contextmanager
def mxnet_threads(count: int) -> Iterator[None]:
    import_mxnet()
    # The matrix libraries get only small products, and their idle threads would spin against the convolutions'.
    # OpenMP comes second, because limiting MXNet's own matrix library also limits OpenMP.
    with threadpoolctl.threadpool_limits(1, "blas"), threadpoolctl.threadpool_limits(count, "openmp"):
        yield
