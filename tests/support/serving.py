"""A real `deepcrazyhouse play`."""

import contextlib
import json
import signal
import subprocess
import tempfile

from driving import start


@contextlib.contextmanager
def serving(*arguments, port=0, games=None, **options):
    """Yield the page's address and the process. Its games are never kept in the user's own folder."""
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["--port", port, "--games", games or scratch, "--no-browser", "--json"]
        process = start("play", *arguments, *flags, stdout=subprocess.PIPE, **options)
        try:
            yield json.loads(process.stdout.readline())["url"], process
        finally:
            process.send_signal(signal.SIGKILL)
            process.wait()
