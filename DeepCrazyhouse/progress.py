"""Progress bars on standard error, for terminals, notebooks and log files, and progress in the process's title."""

import contextlib
import contextvars
import logging
import re
import sys
from collections.abc import Iterator
from typing import Any

from tqdm.auto import tqdm

from crazyengine.errors import missing_extra

log = logging.getLogger("DeepCrazyhouse")

_initials: contextvars.ContextVar[str | None] = contextvars.ContextVar("initials", default=None)


@contextlib.contextmanager
def process_title(initials: str) -> Iterator[None]:
    """Meanwhile, the outermost bar also shows in `ps` and `nvidia-smi`, as @INITIALS_TASK_PERCENT#TIME_LEFT."""
    try:
        import rtpt  # noqa: F401
        import setproctitle
    except ImportError as error:
        raise missing_extra("rtpt", "rtpt", error) from error
    earlier, token = setproctitle.getproctitle(), _initials.set(initials)
    try:
        yield
    finally:
        _initials.reset(token)
        setproctitle.setproctitle(earlier)


class _Bar(tqdm):  # type: ignore[type-arg]
    """It counts even while it is hidden."""

    def __init__(self, description: str, **options: Any) -> None:
        self._title: Any = None
        super().__init__(desc=description, **options)
        self._initials = _initials.get()
        if self._initials and self.total:
            from rtpt import RTPT

            self._percent = min(int(100 * self.n / self.total), 99)
            self._title = RTPT(self._initials, re.sub(r"\W", "-", description), 100 - self._percent)
            self._title.start()
            _initials.set(None)

    def update(self, n: float | None = 1) -> None:
        if self.disable:
            self.n += n or 0
        super().update(n)
        while self._title and self.total and self._percent < min(int(100 * self.n / self.total), 100):
            self._percent += 1
            self._title.step(f"{self._percent}%")

    def close(self) -> None:
        if self._title:
            self._title = None
            _initials.set(self._initials)
        super().close()


def progress_bar(description: str, **options: Any) -> "tqdm[Any]":
    """A bar that shows while the project's log level is INFO or lower, and in a notebook unless a level is set."""
    in_notebook = "ipykernel" in sys.modules
    shown, redrawn = (
        log.isEnabledFor(logging.INFO) or (in_notebook and not log.level),
        sys.stderr.isatty() or in_notebook,
    )
    return _Bar(description, disable=not shown, mininterval=0.2 if redrawn else 10, dynamic_ncols=redrawn, **options)
