"""Work in a child process, so that its memory and its crashes stay out of the caller."""

import importlib
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from tqdm import tqdm

from crazyengine.errors import InputError
from DeepCrazyhouse.progress import log

T = TypeVar("T")


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    wait([parent.sentinel])
    os._exit(1)


def _serve(connection: Connection, module: str) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends this process
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed process would leak
    log.handlers, log.propagate = [logging.StreamHandler()], False
    importlib.import_module(module)
    while True:
        try:
            level, task, arguments = connection.recv()
        except EOFError:
            return
        log.setLevel(level)
        try:
            connection.send((task(*arguments), None))
        except (InputError, OSError, MemoryError, KeyboardInterrupt) as error:
            connection.send((None, error))


class Child:
    """It starts when it is needed, imports `module` at once, and never outlives this process."""

    def __init__(self, purpose: str, module: str) -> None:
        self._purpose, self._module = purpose, module
        self._running: tuple[BaseProcess, Connection] | None = None

    def start(self) -> tuple[BaseProcess, Connection]:
        if self._running is None:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, self._module), daemon=True)
            process.start()
            theirs.close()  # so that the child's death closes the pipe
            self._running = process, ours
        return self._running

    def call(self, task: Callable[..., T], *arguments: Any) -> T:
        """Raises the task's error, or InputError as soon as the child dies."""
        process, connection = self.start()
        try:
            connection.send((log.getEffectiveLevel(), task, arguments))
            outcome: tuple[T, BaseException | None] = connection.recv()
        except (EOFError, OSError):
            process.join()
            raise InputError(
                f"The {self._purpose} process died (exit code {process.exitcode}). The same command continues."
            ) from None
        if outcome[1]:
            raise outcome[1]
        return outcome[0]

    def close(self) -> None:
        if self._running:
            (process, _), self._running = self._running, None
            process.kill()
            process.join()
