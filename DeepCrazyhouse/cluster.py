"""Running tasks on a Ray cluster, for conversion and self-play. Ray is imported only when a cluster is opened."""

import contextlib
import logging
import os
import site
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from crazyengine.cores import usable_cores
from crazyengine.errors import InputError, WorkFailedError, missing_extra
from crazyengine.jit.cache import cache_root
from DeepCrazyhouse.progress import log

T = TypeVar("T")

LOCAL = "local"  # the address that starts a new cluster on this machine
_MAX_RETRIES = 10  # for a task whose process or node died
_CONNECT_SECONDS = 5
_NODES_CACHE_SECONDS = 1


class NodeResources(NamedTuple):
    cores: int
    gpus: int


def _run_task(command_version: str, task: Callable[..., T], *arguments: Any) -> T:
    """Run a task on a node, unless the node has another release of this package than the command."""
    node_version = metadata.version("DeepCrazyhouse")
    if node_version != command_version:
        raise InputError(
            f"{socket.gethostname()} has DeepCrazyhouse {node_version}, but the command runs on {command_version}."
        )
    return task(*arguments)


class Cluster:
    """A connected cluster. Arguments and results travel through Ray, so the nodes need no shared folder."""

    def __init__(self, ray: Any) -> None:
        self._ray = ray
        self._nodes: list[NodeResources] = []
        self._next_refresh = 0.0
        self._version = metadata.version("DeepCrazyhouse")
        self._remote_run_task = ray.remote(max_retries=_MAX_RETRIES)(_run_task)
        # Only the end of its process frees a task's GPU memory. Ray sees to that by itself only for `num_gpus` here.
        self._remote_run_gpu_task = ray.remote(max_retries=_MAX_RETRIES, max_calls=1)(_run_task)

    def nodes(self) -> list[NodeResources]:
        """Return the resources of each node that was alive a moment ago."""
        if time.monotonic() >= self._next_refresh:
            alive = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
            self._nodes = [NodeResources(cores=int(node.get("CPU", 0)), gpus=int(node.get("GPU", 0))) for node in alive]
            self._next_refresh = time.monotonic() + _NODES_CACHE_SECONDS
        return self._nodes

    def cores(self) -> int:
        """Return the cores of all living nodes, but at least 1."""
        return max(sum(node.cores for node in self.nodes()), 1)

    def share(self, value: object) -> Any:
        """Return a reference that tasks can be given in place of a large value. Each node fetches the value once."""
        return self._ray.put(value)

    def submit(self, task: Callable[..., T], *arguments: Any, cores: int = 1, gpus: int = 0) -> Future[T]:
        """Start `task(*arguments)`. If its process or node dies, it is run again, and its result arrives only once."""
        remote_function = self._remote_run_gpu_task if gpus else self._remote_run_task
        reference = remote_function.options(num_cpus=cores, num_gpus=gpus).remote(self._version, task, *arguments)
        future: Future[T] = reference.future()
        # Ray forgets a task whose reference is gone, so this callback keeps the reference alive.
        future.add_done_callback(lambda _: reference)
        return future


@contextlib.contextmanager
def keeping_to_this_machine(home: Path) -> Iterator[None]:
    """Make a Ray that starts within the block listen on loopback only, and contact nobody.

    The folder `home` serves as its home directory.
    """
    earlier_environment = dict(os.environ)
    # The compiled kernels and the user's packages must still be found when HOME has changed.
    os.environ.update(NUMBA_CACHE_DIR=str(cache_root()), PYTHONUSERBASE=site.getuserbase())
    # Windows finds the home directory by USERPROFILE.
    os.environ.update(HOME=str(home), USERPROFILE=str(home), RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    # `ray start` would still report that its statistics are off, if it had an address to report to.
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_USAGE_STATS_REPORT_URL="")
    # Even with its statistics off, Ray asks the clouds' metadata services where it runs, unless this file exists.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(earlier_environment)


def _check_reachable(address: str) -> None:
    """Raise InputError within seconds if nothing answers at the address. Ray itself would try for many minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except (ValueError, OverflowError):
        raise InputError(f"A Ray address is HOST:PORT, auto or {LOCAL}, not {address!r}.") from None
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from None


def _connect(address: str, stack: contextlib.ExitStack, **options: Any) -> Any:
    """Return the module `ray`, which stays connected to the address until `stack` closes."""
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
    """Connect to a cluster for the length of the block. Without an address, the block gets None.

    The address `local` starts a cluster of `cores` cores on this machine, which ends with the block.
    A failure of the cluster itself raises WorkFailedError.
    """
    if address is None:
        yield None
        return
    if address not in (LOCAL, "auto"):
        _check_reachable(address)
    with contextlib.ExitStack() as stack:
        # Ray prints its nodes' problems to standard output, which is reserved for the command's result.
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        if address == LOCAL:
            home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            with keeping_to_this_machine(home):
                ray = _connect(LOCAL, stack, include_dashboard=False, num_cpus=cores or usable_cores())
        else:
            ray = _connect(address, stack)
        cluster = Cluster(ray)
        log.info("Using %d core(s) of %d Ray node(s).", cluster.cores(), len(cluster.nodes()))
        try:
            yield cluster
        except ray.exceptions.RayTaskError as error:
            # These errors become a plain message, just as if the task had run in this process.
            if isinstance(error.cause, InputError | OSError | MemoryError):
                raise error.cause from None
            raise
        except ray.exceptions.RayError as error:
            first_line = str(error).strip().partition("\n")[0]
            raise WorkFailedError(f"The Ray cluster failed: {first_line} The same command continues.") from error
