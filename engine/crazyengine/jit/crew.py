"""Sharing a kernel's work among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple


class Stripe(NamedTuple):
    """A thread's part of some work: every item whose number leaves the remainder `first`."""

    first: int
    step: int


class Crew:
    """Threads that run a kernel together. The caller's own is one of them."""

    def __init__(self, threads: int) -> None:
        self.size = threads
        # The pool starts a thread only when it gets work, and ends them all when it is dropped.
        self._helpers = ThreadPoolExecutor(threads)

    def run(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Call the function on each thread, with that thread's Stripe as one more argument."""
        helping = [
            self._helpers.submit(function, *arguments, Stripe(first, self.size)) for first in range(1, self.size)
        ]
        try:
            function(*arguments, Stripe(0, self.size))
        finally:
            # Even after Ctrl-C, nobody may touch the arrays before the helpers have left them.
            wait(helping)
        for future in helping:
            future.result()
