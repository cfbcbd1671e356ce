"""How many cores this process may use."""

import os


def usable_cores() -> int:
    """Return their number. On Linux this respects `taskset`, and what a cluster's scheduler has given to the job."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
