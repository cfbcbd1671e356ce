"""Running tasks on a Ray cluster."""

import contextlib
import logging
import os
import site
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from crazyengine.cores import usable_cores
from crazyengine.errors import InputError, missing_extra
from crazyengine.jit.cache import cache_root
from DeepCrazyhouse.progress import log

T = TypeVar("T")

LOCAL = "local"
_RETRIES = 10  # of a task whose process or node died
_CONNECT_SECONDS = 5


def _attempt(release: str, task: Callable[..., T], *arguments: Any) -> T:
    if (own := metadata.version("DeepCrazyhouse")) != release:
        raise InputError(f"{socket.gethostname()} has DeepCrazyhouse {own}, but the command runs on {release}.")
    return task(*arguments)


class Cluster:
    """A task that dies is run again, and its result arrives once. Arguments and results travel through Ray."""

    def __init__(self, ray: Any) -> None:
        self._ray, self._release = ray, metadata.version("DeepCrazyhouse")
        self._remote = ray.remote(max_retries=_RETRIES)(_attempt)

    def nodes(self) -> list[tuple[int, int]]:
        """The cores and GPUs of each node that is alive now."""
        alive = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        return [(int(resources.get("CPU", 0)), int(resources.get("GPU", 0))) for resources in alive]

    def cores(self) -> int:
        return max(sum(cores for cores, _ in self.nodes()), 1)

    def share(self, value: object) -> Any:
        """Stands for a large value as a task's argument, and reaches each node only once."""
        return self._ray.put(value)

    def submit(self, task: Callable[..., T], *arguments: Any, cores: int = 1, gpus: int = 0) -> Future[T]:
        reference = self._remote.options(num_cpus=cores, num_gpus=gpus).remote(self._release, task, *arguments)
        future: Future[T] = reference.future()
        future.add_done_callback(lambda _: reference)  # Ray forgets a task whose reference is gone
        return future


@contextlib.contextmanager
def keeping_to_this_machine(scratch: Path) -> Iterator[None]:
    """A Ray that starts meanwhile listens on loopback only, and contacts nobody. `scratch` is its home."""
    earlier = dict(os.environ)
    os.environ.update(NUMBA_CACHE_DIR=str(cache_root()), PYTHONUSERBASE=site.getuserbase())
    os.environ.update(HOME=str(scratch), RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    # Even with its statistics off, Ray asks the clouds' metadata services where it runs, unless this file exists.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(earlier)


def _check_reachable(address: str) -> None:
    """Ray itself would try for many minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except (ValueError, OverflowError):
        raise InputError(f"A Ray address is HOST:PORT, auto or {LOCAL}, not {address!r}.") from None
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from None


def _connect(address: str, stack: contextlib.ExitStack, **options: Any) -> Any:
    try:
        import ray
    except ImportError as error:
        raise missing_extra("Ray", "ray", error) from error
    stack.callback(ray.shutdown)
    try:
        ray.init(address, logging_level=logging.ERROR, **options)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot use Ray at {address}: {error}") from error
    return ray


@contextlib.contextmanager
def open_cluster(address: str | None, cores: int | None = None) -> Iterator[Cluster | None]:
    """None without an address. `local` starts a cluster of `cores` on this machine, which ends with the block."""
    if address is None:
        yield None
        return
    if address not in (LOCAL, "auto"):
        _check_reachable(address)
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))  # Ray prints its nodes' troubles
        if address == LOCAL:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            with keeping_to_this_machine(scratch):
                ray = _connect(LOCAL, stack, include_dashboard=False, num_cpus=cores or usable_cores())
        else:
            ray = _connect(address, stack)
        cluster = Cluster(ray)
        log.info("Using %d core(s) of %d Ray node(s).", cluster.cores(), len(cluster.nodes()))
        try:
            yield cluster
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, InputError | OSError | MemoryError):
                raise error.cause from None
            raise
        except ray.exceptions.RayError as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"The Ray cluster failed: {cause} The same command continues.") from error
