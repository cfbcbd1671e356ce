"""Progress on standard error, for terminals, notebooks and log files, and in the process's title."""

import contextlib
import contextvars
import logging
import re
import sys
import time
from collections.abc import Iterator
from typing import Any

from tqdm.auto import tqdm

from crazyengine.errors import missing_extra

log = logging.getLogger("DeepCrazyhouse")

LINE_WIDTH = 80
_SECONDS_BETWEEN_PLAIN_LINES = 10

_initials: contextvars.ContextVar[str | None] = contextvars.ContextVar("initials", default=None)


@contextlib.contextmanager
def only_errors() -> Iterator[None]:
    """Log nothing but errors, and show no bar, within the block."""
    earlier_level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(earlier_level)


@contextlib.contextmanager
def process_title(initials: str) -> Iterator[None]:
    """Show the block's outermost bar in `ps` and `nvidia-smi` too, as @INITIALS_TASK_PERCENT#TIME_LEFT."""
    try:
        import rtpt  # noqa: F401
        import setproctitle
    except ImportError as error:
        raise missing_extra("rtpt", "rtpt", error) from error
    earlier_title = setproctitle.getproctitle()
    token = _initials.set(initials)
    try:
        yield
    finally:
        _initials.reset(token)
        setproctitle.setproctitle(earlier_title)


class _Bar(tqdm):  # type: ignore[type-arg]
    """A bar that counts even while it is hidden, and that can show in the process's title."""

    def __init__(self, description: str, **options: Any) -> None:
        self._title: Any = None
        super().__init__(desc=description, **options)
        self._initials = _initials.get()
        if self._initials and self.total:
            from rtpt import RTPT

            self._percent = min(int(100 * self.n / self.total), 99)
            self._title = RTPT(self._initials, re.sub(r"\W", "-", description), 100 - self._percent)
            self._title.start()
            # The bars inside this one leave the title alone.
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


class _PlainLines(_Bar):
    """Progress for a log file or a pipe, where nothing can be redrawn: one plain line now and then."""

    def __init__(self, description: str, **options: Any) -> None:
        self._last_line_time = time.monotonic()
        # With `gui`, tqdm writes nothing itself and leaves all output to `display`.
        super().__init__(description, gui=True, **options)

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if time.monotonic() - self._last_line_time >= _SECONDS_BETWEEN_PLAIN_LINES:
            self._last_line_time = time.monotonic()
            fields: dict[str, Any] = {**self.format_dict, "ncols": None, "bar_format": self._line_format()}
            line = self.format_meter(**fields)
            print(line[:LINE_WIDTH], file=sys.stderr, flush=True)

    def _line_format(self) -> str:
        if self.total:
            return "{desc}: {percentage:.0f}% in {elapsed}, {remaining} left{postfix}"
        return "{desc}: {n_fmt} in {elapsed}, {rate_fmt}{postfix}"

    def clear(self, nolock: bool = False) -> None:
        """Do nothing, since a line in a log file cannot be erased."""


def progress_bar(description: str, **options: Any) -> "tqdm[Any]":
    """Return a bar that shows at the log level INFO or lower, and in a notebook unless a level is set."""
    in_notebook = "ipykernel" in sys.modules
    hidden = not (log.isEnabledFor(logging.INFO) or (in_notebook and not log.level))
    if sys.stderr.isatty() or in_notebook:
        return _Bar(description, disable=hidden, mininterval=0.2, dynamic_ncols=True, **options)
    return _PlainLines(description, disable=hidden, **options)
