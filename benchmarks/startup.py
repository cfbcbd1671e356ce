"""How soon the installed commands answer, with a full kernel cache and with none: python benchmarks/startup.py"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import chess.engine
from chess.variant import CrazyhouseBoard

from measuring import show, wall_seconds

ROUNDS = 7


def median_seconds(program: str, *arguments: str, stdin: bytes = b"", expect: bytes = b"") -> float:
    def run() -> None:
        command = [str(Path(sys.executable).with_name(program)), *arguments]
        output = subprocess.run(command, input=stdin, capture_output=True, check=True).stdout
        if expect not in output:
            sys.exit(f"{program} answered: {output!r}")

    run()
    return statistics.median(wall_seconds(run) for _ in range(ROUNDS))


def play_first_game(cache: str) -> None:
    """The engine plays both sides at 60+1, so it never gets the opponent's time for compiling."""
    program = str(Path(sys.executable).with_name("deepcrazyhouse-uci"))
    limit = chess.engine.Limit(white_clock=60, black_clock=60, white_inc=1, black_inc=1)
    began = time.perf_counter()
    with chess.engine.SimpleEngine.popen_uci(program, env=os.environ | {"NUMBA_CACHE_DIR": cache}) as engine:
        engine.ping()
        show("empty cache: readyok", time.perf_counter() - began, at_most=5)
        board = CrazyhouseBoard()
        nodes = 0
        while nodes < 1000:
            played = engine.play(board, limit, info=chess.engine.INFO_BASIC)
            nodes = played.info["nodes"]
            if not board.move_stack:
                show("empty cache: the first move", time.perf_counter() - began, at_most=10)
            assert played.move
            board.push(played.move)
        show("empty cache: the first move of the full search", time.perf_counter() - began, at_most=45)


def main() -> None:
    show("python alone, seconds", median_seconds(Path(sys.executable).name, "-c", ""))
    show("deepcrazyhouse --help", median_seconds("deepcrazyhouse", "--help", expect=b"Usage"), at_most=0.4)
    searched = median_seconds("deepcrazyhouse-uci", stdin=b"uci\nisready\ngo nodes 1000\n", expect=b" nodes 1000 ")
    show("deepcrazyhouse-uci until it has searched 1,000 nodes", searched, at_most=2)
    with tempfile.TemporaryDirectory() as empty_cache:
        play_first_game(empty_cache)


if __name__ == "__main__":
    main()
