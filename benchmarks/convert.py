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
from measuring import run_command, show, use_one_core, wall_seconds

ROUNDS, BASELINE_GAMES = 5, 2000


def read_game_speed(text: str) -> float:
    handle, positions, seconds = io.StringIO(text), 0, 0.0
    for _ in range(BASELINE_GAMES):
        began = time.perf_counter()
        game = chess.pgn.read_game(handle)
        seconds += time.perf_counter() - began
        positions += game.end().ply() - game.ply() if game else 0
    return positions / seconds


def compare_with_pgn_extract(games: Path, folder: Path) -> None:
    """Whole commands on the unpacked file, so our start-up counts. With -r it checks every move and writes nothing."""
    with zstandard.open(games) as packed:
        (plain := folder / "plain.pgn").write_bytes(packed.read())
    theirs = wall_seconds(lambda: subprocess.run([*engine_command("pgn-extract"), "-r", "--quiet", plain], check=True))
    ours = wall_seconds(lambda: run_command("convert", plain, "-o", folder / "plain", "--workers", 1))
    show("pgn-extract, one core, seconds", theirs)
    show("convert with its start-up, one core, seconds", ours, at_most=round(theirs, 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path)
    games = parser.parse_args().games
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "tenfold.pgn.zst").write_bytes(games.read_bytes() * 10)
        run_command("convert", games, "-o", folder / "warm")  # compiling has its own peak of memory
        once, tenfold, alone = (
            run_command("convert", path, "-o", folder / f"{path.name}{workers}", "--workers", workers)
            for path, workers in ((games, 2), (folder / "tenfold.pgn.zst", 2), (folder / "tenfold.pgn.zst", 1))
        )
        size = sum(file.stat().st_size for file in (folder / "warm").rglob("*") if file.is_file())
        show("dataset, bytes per position", size / once["positions"], at_most=2.5)
        show("peak memory with two workers, MB", once["megabytes"], at_most=700)
        show("the same for ten times the input", tenfold["megabytes"], at_most=700)
        show("two workers over one, on that input", alone["seconds"] / tenfold["seconds"], at_least=1.7)

        use_one_core()
        with zstandard.open(games, "r", errors="replace") as file:
            text = file.read()
        ours, theirs = [], []
        for i in range(ROUNDS):  # in turns, each baseline on another fifth of the file
            result = run_command("convert", games, "-o", folder / str(i), "--workers", 1)
            ours.append(result["positions"] / result["seconds"])
            theirs.append(read_game_speed(text[text.index("[Event ", i * len(text) // ROUNDS) :]))
        compare_with_pgn_extract(games, folder)
    show("python-chess read_game, one core, positions/s", statistics.median(theirs))
    show("convert, one core, positions/s", statistics.median(ours))
    show("ratio", statistics.median(ours) / statistics.median(theirs), at_least=150)


if __name__ == "__main__":
    main()
