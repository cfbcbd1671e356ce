"""What the benchmarks share: running the command, and printing a measurement beside its target."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import chess.pgn

from DeepCrazyhouse.arena.elo import PAIR_OUTCOMES, Elo, estimate_elo
from DeepCrazyhouse.cli.strength import format_match

HALF_POINTS = {"1-0": 2, "1/2-1/2": 1, "0-1": 0}  # for White
FORFEITS = ("time forfeit", "crash", "illegal move")


def run_command(*arguments: object) -> dict[str, Any]:
    """The JSON result of `deepcrazyhouse`, with its peak memory as `megabytes` and its `cpu_seconds`."""
    command = [sys.executable, "-m", "DeepCrazyhouse", *map(str, arguments), "--json", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    return {**json.loads(output), "megabytes": usage.ru_maxrss / 1024, "cpu_seconds": usage.ru_utime + usage.ru_stime}


def run_arena_command(*arguments: object) -> dict[str, Any]:
    """Print and return the result of `arena`. A forfeit would say nothing about strength, so it ends the benchmark."""
    result = run_command("arena", *arguments)
    print(*format_match(result), sep="\n", flush=True)
    if result["forfeits"]:
        sys.exit("A game was forfeited.")
    return result


def _elo_without_forfeits(pgn: Path) -> Elo:
    """A game that the rival forfeits proves nothing, so its pair is left out. Our own forfeits count."""
    with pgn.open() as file:
        games = list(iter(lambda: chess.pgn.read_headers(file), None))
    pentanomial = [0] * PAIR_OUTCOMES
    forfeits = {"ours": 0, "the rival's": 0}
    for as_white, as_black in zip(games[::2], games[1::2], strict=True):
        half_points = [HALF_POINTS[as_white["Result"]], 2 - HALF_POINTS[as_black["Result"]]]
        counts = True
        for game, our_half_points in zip((as_white, as_black), half_points, strict=True):
            if game["Termination"] in FORFEITS:
                forfeits["the rival's" if our_half_points else "ours"] += 1
                counts &= not our_half_points
        pentanomial[sum(half_points)] += counts
    elo = estimate_elo(pentanomial)
    print(f"{elo.elo:+.0f} Elo ({elo.elo_low:+.0f} to {elo.elo_high:+.0f}, {2 * sum(pentanomial)} games); {forfeits=}")
    return elo


def play_without_forfeits(*arguments: object) -> Elo:
    """Print and return the first player's Elo in `arena`, without the games that the second has forfeited."""
    with tempfile.TemporaryDirectory() as scratch:
        pgn = Path(scratch, "games.pgn")
        run_command("arena", *arguments, "--pgn", pgn)
        return _elo_without_forfeits(pgn)


def with_other_players(pgn: bytes, copies: int) -> bytes:
    """Return the games several times over, each time with other names, so that the converter keeps them."""
    return b"".join(pgn.replace(b'[White "', b'[White "%d ' % number) for number in range(copies))


def wall_seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def use_one_core() -> None:
    """Confine this process and its children to one core."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def show(name: str, value: float, *, at_least: float | None = None, at_most: float | None = None) -> None:
    """Print one measurement, and whether it meets its target."""
    decimals = 0 if abs(value) >= 1000 else 2
    line = f"{name:<64}{value:>14,.{decimals}f}"
    if at_least is not None:
        line += f"   target: at least {at_least:,}, {'met' if value >= at_least else 'MISSED'}"
    if at_most is not None:
        line += f"   target: at most {at_most:,}, {'met' if value <= at_most else 'MISSED'}"
    print(line, flush=True)
