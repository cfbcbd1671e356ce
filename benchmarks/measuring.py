"""What the benchmarks share: running the command, and printing a measurement beside its target."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from DeepCrazyhouse.cli.strength import format_match


def run_command(*arguments: object) -> dict[str, Any]:
    """The JSON result of `deepcrazyhouse`, with its peak memory as `megabytes`."""
    command = [sys.executable, "-m", "DeepCrazyhouse", *map(str, arguments), "--json", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    return {**json.loads(output), "megabytes": usage.ru_maxrss / 1024}


def run_arena_command(*arguments: object) -> dict[str, Any]:
    """Print and return the result of `arena`. A forfeit would say nothing about strength, so it ends the benchmark."""
    result = run_command("arena", *arguments)
    print(*format_match(result), sep="\n", flush=True)
    if result["forfeits"]:
        sys.exit("A game was forfeited.")
    return result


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
