"""The processes that train one network together, as torchrun starts them."""

import atexit
import contextlib
import functools
import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from crazyengine.errors import InputError
from DeepCrazyhouse.devices import import_torch
from DeepCrazyhouse.progress import log

T = TypeVar("T")


@functools.cache
def _joined(on_cuda: bool) -> Any:
    distributed = import_torch().distributed
    if not distributed.is_initialized():
        # What the hosts agree on goes through gloo, so that they never wait for their GPUs.
        distributed.init_process_group("cpu:gloo,cuda:nccl" if on_cuda else "gloo")
        atexit.register(distributed.destroy_process_group)
    return distributed


@dataclass(frozen=True)
class DistributedContext:
    """Every member must call the same methods in the same order. By default it has one member."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0  # on this machine
    local_size: int = 1
    on_cuda: bool = False

    @classmethod
    def from_environment(cls) -> "DistributedContext":
        names = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
        if not all(map(os.getenv, names)):
            return cls()
        rank, size, local_rank, local_size = (int(os.environ[name]) for name in names)
        team = cls(rank, size, local_rank, local_size)
        if not team.leads:
            log.setLevel(logging.ERROR)
        return team

    @property
    def leads(self) -> bool:
        """The leader alone writes and prints."""
        return self.rank == 0

    def share(self, rows: int) -> slice:
        if rows % self.size:
            raise InputError(f"batch_size is that of all {self.size} processes together, so it must divide by that.")
        return slice(rows // self.size * self.rank, rows // self.size * (self.rank + 1))

    @contextlib.contextmanager
    def _talking(self) -> Iterator[Any]:
        try:
            yield _joined(self.on_cuda)
        except RuntimeError as error:
            raise InputError(f"Lost another process of this run. The same command continues it. ({error})") from error

    def led(self, task: Callable[[], T]) -> T:
        """The leader does a task, and all get its result or its error."""
        if self.size == 1:
            return task()
        outcome: list[Any] = [None, None]
        if self.leads:
            try:
                outcome[0] = task()
            except (InputError, OSError) as error:
                outcome[1] = error
        with self._talking() as distributed:
            distributed.broadcast_object_list(outcome, device=import_torch().device("cpu"))
        if outcome[1]:
            raise outcome[1]
        result: T = outcome[0]
        return result

    def highest(self, *numbers: float) -> list[float]:
        """Of each number, over all members."""
        if self.size == 1:
            return list(numbers)
        torch = import_torch()
        vector = torch.tensor(numbers, dtype=torch.float64)
        with self._talking() as distributed:
            distributed.all_reduce(vector, distributed.ReduceOp.MAX)
        return list(vector.tolist())

    def average(self, tensor: Any) -> None:
        """In place."""
        if self.size > 1:
            with self._talking() as distributed:
                distributed.all_reduce(tensor)
            tensor /= self.size
