"""Speed beside python-chess and pgn-extract, size and memory: python benchmarks/convert.py GAMES.pgn.zst"""

import argparse
import io
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import chess.pgn
import zstandard

from DeepCrazyhouse.arena.engines import engine_command
from measuring import run_command, show, use_one_core, wall_seconds, with_other_players

ROUNDS = 5
BASELINE_GAMES = 2000


def read_game_speed(text: str) -> float:
    """The positions per second that python-chess reads."""
    handle = io.StringIO(text)
    positions = 0
    seconds = 0.0
    for _ in range(BASELINE_GAMES):
        began = time.perf_counter()
        game = chess.pgn.read_game(handle)
        seconds += time.perf_counter() - began
        if game:
            positions += game.end().ply() - game.ply()
    return positions / seconds


def compare_with_pgn_extract(games: Path, folder: Path) -> None:
    """Time both commands on the unpacked file, with their start-up. pgn-extract -r checks moves and writes nothing."""
    plain = folder / "plain.pgn"
    with zstandard.open(games) as packed:
        plain.write_bytes(packed.read())
    theirs = wall_seconds(lambda: subprocess.run([*engine_command("pgn-extract"), "-r", "--quiet", plain], check=True))
    ours = wall_seconds(lambda: run_command("convert", plain, "-o", folder / "plain", "--workers", 1))
    show("pgn-extract, one core, seconds", theirs)
    show("convert with its start-up, one core, seconds", ours, at_most=round(theirs, 2))


def measure_size_and_memory(games: Path, folder: Path) -> None:
    tenfold_games = folder / "tenfold.pgn.zst"
    with zstandard.open(games) as file:
        tenfold_games.write_bytes(zstandard.compress(with_other_players(file.read(), 10)))
    # The first call may compile, which has its own peak of memory.
    run_command("convert", games, "-o", folder / "warm")
    once = run_command("convert", games, "-o", folder / "once", "--workers", 2)
    tenfold = run_command("convert", tenfold_games, "-o", folder / "tenfold", "--workers", 2)
    one_worker = run_command("convert", tenfold_games, "-o", folder / "one-worker", "--workers", 1)
    size = sum(file.stat().st_size for file in (folder / "warm").rglob("*") if file.is_file())
    show("dataset, bytes per position", size / once["positions"], at_most=2.5)
    show("peak memory with two workers, MB", once["megabytes"], at_most=300)
    show("the same for ten times the input", tenfold["megabytes"], at_most=300)
    show("two workers over one, on that input", one_worker["seconds"] / tenfold["seconds"], at_least=1.7)


def compare_with_python_chess(games: Path, folder: Path) -> None:
    """The two take turns, and python-chess reads another stretch of the file in each round."""
    with zstandard.open(games, "r", errors="replace") as file:
        text = file.read()
    ours = []
    theirs = []
    for i in range(ROUNDS):
        result = run_command("convert", games, "-o", folder / str(i), "--workers", 1)
        ours.append(result["positions"] / result["seconds"])
        start = text.index("[Event ", i * len(text) // ROUNDS)
        theirs.append(read_game_speed(text[start:]))
    show("python-chess read_game, one core, positions/s", statistics.median(theirs))
    show("convert, one core, positions/s", statistics.median(ours))
    show("ratio", statistics.median(ours) / statistics.median(theirs), at_least=150)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path)
    games = parser.parse_args().games
    with tempfile.TemporaryDirectory() as scratch:
        measure_size_and_memory(games, Path(scratch))
        use_one_core()
        compare_with_pgn_extract(games, Path(scratch))
        compare_with_python_chess(games, Path(scratch))


if __name__ == "__main__":
    main()
