"""How soon the installed commands answer, with a warm kernel cache: python benchmarks/startup.py"""

import statistics
import subprocess
import sys
from pathlib import Path

from measuring import show, wall_seconds

ROUNDS = 7


def median_seconds(program: str, *arguments: str, stdin: bytes = b"", expect: bytes = b"") -> float:
    def run() -> None:
        command = [str(Path(sys.executable).with_name(program)), *arguments]
        output = subprocess.run(command, input=stdin, capture_output=True, check=True).stdout
        if expect not in output or b"info string" in output:
            sys.exit(f"{program} answered: {output!r}")

    run()
    return statistics.median(wall_seconds(run) for _ in range(ROUNDS))


def main() -> None:
    show("python alone, seconds", median_seconds(Path(sys.executable).name, "-c", ""))
    show("deepcrazyhouse --help", median_seconds("deepcrazyhouse", "--help", expect=b"Usage"), at_most=0.4)
    ready = median_seconds("deepcrazyhouse-uci", stdin=b"uci\nisready\n", expect=b"readyok")
    show("deepcrazyhouse-uci until readyok", ready, at_most=3)


if __name__ == "__main__":
    main()
