"""Talking to the engine's process line by line."""

import queue
import re
import subprocess
import sys
import threading
import time

ENGINE = [sys.executable, "-m", "crazyengine.uci"]


class Dialogue:
    def __init__(self, *arguments, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([*ENGINE, *map(str, arguments)], **pipes, **options)
        self.lines = queue.Queue()
        threading.Thread(target=lambda: [self.lines.put(line.strip()) for line in self.process.stdout]).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def ask(self, *commands, until):
        """The lines up to the first that starts with `until`."""
        print(*commands, sep="\n", file=self.process.stdin, flush=True)
        lines = [self.lines.get(timeout=300)]
        while not lines[-1].startswith(until):
            lines.append(self.lines.get(timeout=300))
        return lines

    def best(self, *commands):
        return self.ask(*commands, until="bestmove")[-1].split()[1]

    def is_still_searching(self, *commands):
        self.ask(*commands, "isready", until="readyok")
        time.sleep(0.3)
        return not any(line.startswith("bestmove") for line in self.ask("isready", until="readyok"))


def script(text, *arguments):
    done = subprocess.run([*ENGINE, *map(str, arguments)], input=text, capture_output=True, timeout=300, check=True)
    return done.stdout.decode()


def nodes_of(lines):
    return int(re.search(r" nodes (\d+)", lines[-2])[1])
