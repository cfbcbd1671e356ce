"""Putting off Ctrl-C while a step runs.

Raised at once, it could leave the step half done. It could also strike in one of MXNet's many destructors, where Python
ignores every exception.
"""

import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    """Make Ctrl-C and SIGTERM set an event rather than raise."""
    interrupt = threading.Event()
    earlier_handlers = {}
    if threading.current_thread() is threading.main_thread():  # Python allows no other thread to handle signals.
        for number in (signal.SIGINT, signal.SIGTERM):
            earlier_handlers[number] = signal.signal(number, lambda *_: interrupt.set())
    try:
        yield interrupt
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)
