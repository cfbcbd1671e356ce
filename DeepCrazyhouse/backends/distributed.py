"""Data-parallel training in the processes that torchrun starts.

Every process trains on its own rows of each batch, and the gradients are averaged, so all hold the same weights.
The main process, of rank 0, is the only one that validates, writes files and prints.
"""

import atexit
import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from crazyengine.errors import InputError, WorkFailedError
from DeepCrazyhouse.devices import import_torch
from DeepCrazyhouse.progress import only_errors

T = TypeVar("T")

_TORCHRUN_VARIABLES = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")


@functools.cache
def _join_process_group(on_cuda: bool) -> Any:
    """Return the module torch.distributed, with its default process group initialized."""
    distributed = import_torch().distributed
    if not distributed.is_initialized():
        # Tensors on the CPU always go through gloo, so that agreeing on the time or a stop never waits for a GPU.
        # Windows has no NCCL, and there gloo carries the GPUs' tensors too.
        backend = "cpu:gloo,cuda:nccl" if on_cuda and distributed.is_nccl_available() else "gloo"
        distributed.init_process_group(backend)
        atexit.register(distributed.destroy_process_group)
    return distributed


@dataclass(frozen=True)
class DistributedContext:
    """This process's place among those of a run. The default is a run in a single process, which needs no PyTorch.

    `broadcast_result` and the `all_reduce` methods are collective: all processes must call them in the same order.
    """

    rank: int = 0
    world_size: int = 1
    local_rank: int = 0  # The rank among the processes on this machine.
    local_world_size: int = 1
    on_cuda: bool = False

    @classmethod
    def from_environment(cls) -> "DistributedContext":
        """Read the variables that torchrun sets. Without them the run has a single process."""
        if not all(os.getenv(name) for name in _TORCHRUN_VARIABLES):
            return cls()
        rank, world_size, local_rank, local_world_size = (int(os.environ[name]) for name in _TORCHRUN_VARIABLES)
        return cls(rank, world_size, local_rank, local_world_size)

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def quiet_unless_main(self) -> contextlib.AbstractContextManager[None]:
        """Let the other processes log only errors within the block, so that each message appears once."""
        return contextlib.nullcontext() if self.is_main else only_errors()

    def check_device(self, name: str) -> None:
        """Raise InputError if a device's name would put several processes on one GPU, which NCCL refuses."""
        if self.local_world_size > 1 and ":" in name:
            raise InputError(
                f"The device {name} would put {self.local_world_size} processes on one GPU. "
                "Give --device cuda, and set device_id to the number of the first GPU."
            )

    def batch_size_per_process(self, batch_size: int) -> int:
        """Return one process's share of a batch. Raises InputError if they cannot share it evenly."""
        if batch_size % self.world_size:
            raise InputError(
                f"batch_size is that of all {self.world_size} processes together, so it must divide by that."
            )
        return batch_size // self.world_size

    def broadcast_result(self, task: Callable[[], T]) -> T:
        """Run a task in the main process only. All processes get its result, or raise its InputError or OSError."""
        if self.world_size == 1:
            return task()
        message: list[object] = [None]
        if self.is_main:
            try:
                message[0] = task()
            except (InputError, OSError) as error:
                message[0] = error
        with self._communicating() as distributed:
            distributed.broadcast_object_list(message, device=import_torch().device("cpu"))
        (outcome,) = message
        if isinstance(outcome, InputError | OSError):
            raise outcome
        return cast(T, outcome)

    def all_reduce_max(self, *numbers: float) -> list[float]:
        """Return the maximum of each number over all processes."""
        if self.world_size == 1:
            return list(numbers)
        torch = import_torch()
        vector = torch.tensor(numbers, dtype=torch.float64)
        with self._communicating() as distributed:
            distributed.all_reduce(vector, distributed.ReduceOp.MAX)
        return list(vector.tolist())

    def all_reduce_mean(self, tensor: Any) -> None:
        """Replace a PyTorch tensor's values with their means over all processes."""
        if self.world_size == 1:
            return
        with self._communicating() as distributed:
            distributed.all_reduce(tensor)
        tensor /= self.world_size

    @contextlib.contextmanager
    def _communicating(self) -> Iterator[Any]:
        try:
            yield _join_process_group(self.on_cuda)
        except RuntimeError as error:
            message = f"Lost another process of this run. The same command continues it. ({error})"
            raise WorkFailedError(message) from error
