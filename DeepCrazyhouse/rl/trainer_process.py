"""update_network in a child process, so that the framework's memory and crashes stay out of the loop."""

import logging
import multiprocessing
import os
import signal
import threading
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from types import SimpleNamespace
from typing import Any

from tqdm import tqdm

from crazyengine.errors import InputError
from DeepCrazyhouse.progress import log

_UPDATES_PER_CHILD = 8  # starting one takes seconds, but a framework never gives memory back


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    wait([parent.sentinel])
    os._exit(1)


def _serve(connection: Connection) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the loop ends this process
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed process would leak
    log.handlers, log.propagate = [logging.StreamHandler()], False

    from DeepCrazyhouse.rl.update import update_network

    while True:
        try:
            level, arguments = connection.recv()
        except EOFError:
            return
        log.setLevel(level)
        try:
            update_network(SimpleNamespace(put=connection.send), *arguments)
        except (InputError, OSError, MemoryError, KeyboardInterrupt) as error:
            connection.send(error)


class TrainerProcess:
    def __init__(self) -> None:
        self._child: tuple[BaseProcess, Connection] | None = None
        self._updates = 0

    def start(self) -> tuple[BaseProcess, Connection]:
        """Have a child ready. It does its imports while the caller goes on."""
        if self._child is None:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs,), daemon=True)
            process.start()
            theirs.close()  # so that the child's death closes the pipe
            self._child = process, ours
        return self._child

    def update_network(self, *arguments: Any) -> int:
        """Its arguments after the queue. Returns the final k steps, or raises as soon as the child fails or dies."""
        process, connection = self.start()
        try:
            connection.send((log.getEffectiveLevel(), arguments))
            answer: int | BaseException = connection.recv()
        except (EOFError, ConnectionError):
            process.join()
            raise InputError(
                f"The training process died (exit code {process.exitcode}). The same command continues the run."
            ) from None
        if isinstance(answer, BaseException):
            raise answer
        self._updates += 1
        if self._updates % _UPDATES_PER_CHILD == 0:
            self.close()
        return answer

    def close(self) -> None:
        if self._child:
            process, connection = self._child
            process.kill()
            process.join()
            connection.close()
        self._child = None
