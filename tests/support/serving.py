"""A real `deepcrazyhouse play`."""

import contextlib
import json
import signal
import subprocess

from driving import start


@contextlib.contextmanager
def serving(*arguments, port=0, **options):
    """Yield the page's address and the process."""
    process = start("play", *arguments, "--port", port, "--no-browser", "--json", stdout=subprocess.PIPE, **options)
    try:
        yield json.loads(process.stdout.readline())["url"], process
    finally:
        process.send_signal(signal.SIGKILL)
        process.wait()
