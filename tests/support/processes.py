"""Looking at and killing real processes, on Linux."""

import contextlib
import signal
import time
from pathlib import Path


def children(pid):
    found = []
    for task in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            found += map(int, task.read_text().split())
    return found


def descendants(pid):
    return [each for child in children(pid) for each in (child, *descendants(child))]


def title(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    return b""


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def kill(process, stop=signal.SIGKILL, seconds=20):
    """Send the signal `stop`, check that no descendant outlives the process by `seconds`, and return the status."""
    # The process is paused, so that it starts no child after its descendants have been listed.
    process.send_signal(signal.SIGSTOP)
    offspring = descendants(process.pid)
    process.send_signal(stop)
    process.send_signal(signal.SIGCONT)
    status = process.wait(60)
    deadline = time.monotonic() + seconds
    while any(map(is_running, offspring)):
        assert time.monotonic() < deadline, f"left behind: {[title(pid)[:200] for pid in offspring if is_running(pid)]}"
        time.sleep(0.01)
    return status
