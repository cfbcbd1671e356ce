"""Work in child processes, so that its memory and its crashes stay out of the caller.

This is a thin layer over ProcessPoolExecutor. It adds that no child outlives its parent, that closing does not wait
for running tasks, that a child's death is reported in a plain message, and that children log as the parent does.
"""

import contextlib
import importlib
import logging
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Self, TypeVar

from tqdm import tqdm

from crazyengine.errors import InputError, WorkFailedError
from DeepCrazyhouse.progress import log

T = TypeVar("T")

# The exit codes after SIGTERM and SIGKILL.
_TERMINATED = -15
_KILLED = -9
_POLL_SECONDS = 0.1
_MAX_WORKERS_ON_WINDOWS = 61  # ProcessPoolExecutor refuses more.


class ProcessDiedError(WorkFailedError):
    """A child process was killed or crashed. Its pool starts new processes for the next task."""


class ProcessPool:
    """Up to `workers` child processes, which start when they are first needed, and again after `close`.

    `purpose` completes the message "The ... process died". `preload` names a module that `start` imports.
    """

    def __init__(self, purpose: str, *, workers: int = 1, preload: str | None = None) -> None:
        self._purpose = purpose
        self._workers = min(workers, _MAX_WORKERS_ON_WINDOWS) if sys.platform == "win32" else workers
        self._preload = preload
        self._executor: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Start a child without waiting for it, so that its slow imports overlap with the caller's work."""
        if self._executor is None:
            self._submit(_import_module, [self._preload or __name__])

    def call(self, task: Callable[..., T], *arguments: Any) -> T:
        """Return the task's result. Raises the task's error, or ProcessDiedError as soon as a child dies."""
        with self._reporting_death():
            return _result_of(self._submit(task, arguments))

    def map(self, task: Callable[..., T], argument_lists: Sequence[Sequence[Any]]) -> Iterator[T]:
        """Yield the task's result for each list of arguments, in order.

        After a WorkFailedError, new processes go on from the call that failed. If that call fails again, the error
        is raised.
        """
        finished = 0
        last_failed = None
        while finished < len(argument_lists):
            try:
                with self._reporting_death():
                    futures = [self._submit(task, arguments) for arguments in argument_lists[finished:]]
                    for future in futures:
                        yield _result_of(future)
                        finished += 1
            except WorkFailedError as error:
                self.close()
                if last_failed == finished:
                    raise
                last_failed = finished
                log.warning("%s Trying once more.", error)

    def close(self) -> list[int | None]:
        """Kill the children at once, even in the middle of a task, and return their exit codes."""
        executor = self._executor
        self._executor = None
        if executor is None:
            return []
        # Before Python 3.14 the executor has no public way to kill its processes, and none gives their exit codes.
        processes = list(executor._processes.values())
        for process in processes:
            process.kill()
        executor.shutdown(cancel_futures=True)
        return [process.exitcode for process in processes]

    def _submit(self, task: Callable[..., T], arguments: Sequence[Any]) -> Future[T]:
        if self._executor is None:
            self._executor = ProcessPoolExecutor(
                self._workers,
                multiprocessing.get_context("spawn"),
                initializer=_set_up_child,
                initargs=(_project_formatter(),),
            )
        return self._executor.submit(_run_task, log.getEffectiveLevel(), task, arguments)

    @contextlib.contextmanager
    def _reporting_death(self) -> Iterator[None]:
        try:
            yield
        except BrokenProcessPool:
            exit_codes = self.close()
            # The executor terminates the surviving children, and we kill them. Any other code shows the cause.
            exit_code = min(exit_codes, key=lambda code: (code == _TERMINATED, code == _KILLED))
            raise ProcessDiedError(
                f"The {self._purpose} process died (exit code {exit_code}). The same command continues."
            ) from None


def _result_of(future: Future[T]) -> T:
    # Ctrl-C may be delivered to one of the executor's threads, and would then not interrupt an endless wait.
    while not future.done():
        wait([future], timeout=_POLL_SECONDS)
    return future.result()


def _project_formatter() -> logging.Formatter | None:
    """Return the formatter that the command line gave to the log. A caller's own may not pickle, and is left out."""
    for handler in log.handlers:
        if type(handler.formatter).__module__.startswith(f"{log.name}."):
            return handler.formatter
    return None


# The functions below run in the children.


def _set_up_child(formatter: logging.Formatter | None) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # Ctrl-C reaches the parent too, which then kills this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # tqdm's default lock is a semaphore, which a killed process would leak.
    tqdm.set_lock(threading.RLock())
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    log.handlers = [handler]
    log.propagate = False


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _import_module(name: str) -> None:
    """Import a module and return nothing, since a module cannot be sent to the parent."""
    importlib.import_module(name)


def _run_task(log_level: int, task: Callable[..., T], arguments: Sequence[Any]) -> T:
    log.setLevel(log_level)
    try:
        return task(*arguments)
    except (InputError, OSError, MemoryError):
        raise
    except Exception:
        # Any other error counts as a crash: it may not pickle, and it may leave a framework or a GPU unusable.
        traceback.print_exc()
        os._exit(1)
