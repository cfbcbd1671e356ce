"""Ctrl-C at an awkward moment.

Raised during a step, it could leave the step half done. It could also strike in one of MXNet's many destructors, where
Python ignores every exception.
"""

import _thread
import contextlib
import signal
import sys
import threading
from collections.abc import Iterator

_SECONDS_TO_LEAVE_A_DESTRUCTOR = 0.01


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


@contextlib.contextmanager
def repeated_interrupts() -> Iterator[None]:
    """Raise Ctrl-C again whenever a destructor has swallowed it."""
    earlier_hook = sys.unraisablehook

    def on_swallowed(swallowed: "sys.UnraisableHookArgs") -> None:
        if swallowed.exc_type is not KeyboardInterrupt:
            earlier_hook(swallowed)
            return
        try:
            threading.Timer(_SECONDS_TO_LEAVE_A_DESTRUCTOR, _thread.interrupt_main).start()
        except KeyboardInterrupt:
            on_swallowed(swallowed)  # On a busy machine the timer can strike in here, where it is ignored too.

    sys.unraisablehook = on_swallowed
    try:
        yield
    finally:
        sys.unraisablehook = earlier_hook
