"""Progress bars on standard error, for terminals, notebooks and log files."""

import logging
import sys
from typing import Any

from tqdm.auto import tqdm

log = logging.getLogger("DeepCrazyhouse")


def progress_bar(description: str, **options: Any) -> "tqdm[Any]":
    """A bar that shows while the project's log level is INFO or lower."""
    redrawn = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        desc=description,
        disable=not log.isEnabledFor(logging.INFO),
        mininterval=0.2 if redrawn else 10,
        dynamic_ncols=redrawn,
        **options,
    )
