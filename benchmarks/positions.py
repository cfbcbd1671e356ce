"""Converting scored positions and many small files: python benchmarks/positions.py FILE.binpack GAMES.pgn.zst"""

import argparse
import itertools
import json
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import chess
import chess.pgn
import zstandard

from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dump import pgn_games
from measuring import run_command, show, use_one_core

ROUNDS = 3
DISTINCT_POSITIONS = 20_000  # python-chess writes so many, and the files repeat them.
TEXT_COPIES = 15
BINPACK_COPIES = 10
SMALL_FILES = 2000
LINES_OF_SEARCHES = (1, 3)  # A position of Lichess's has two searches here, and each line has ten moves.
POINTS = {"1-0": 1.0, "1/2-1/2": 0.5, "0-1": 0.0}


def texts_of_position(board: chess.Board, move: chess.Move, score: int, result: str) -> dict[str, str]:
    """Write one position in each format. The score is White's."""
    sign = 1 if board.turn else -1
    variation = {"cp": score, "line": " ".join([move.uci()] * 10)}
    searches = [{"pvs": [variation] * lines, "knodes": 12345, "depth": 40 - lines} for lines in LINES_OF_SEARCHES]
    fields = f"score {sign * score}\nply {board.ply()}\nresult {sign * round(2 * POINTS[result] - 1)}"
    return {
        "plain": f"fen {board.fen()}\nmove {move.uci()}\n{fields}\ne\n",
        "txt": f"{board.fen()} | {score} | {POINTS[result]}\n",
        "epd": f'{board.epd()} bm {board.san(move)}; ce {sign * score}; c9 "{result}";\n',
        "jsonl": json.dumps({"fen": board.epd(), "evals": searches}, separators=(",", ":")) + "\n",
    }


def lone_positions(dataset: Dataset) -> Iterator[dict[str, str]]:
    """Yield every other position of a dataset, so that none follows on from the last. That is the slower case."""
    for game in pgn_games(dataset.games(dataset.parts("train")[0], with_tags=True)):
        board = game.board()
        for ply, node in enumerate(game.mainline()):
            score = node.parent.eval()
            if score and ply % 2:
                yield texts_of_position(board, node.move, score.white().score(mate_score=9999), game.headers["Result"])
            board.push(node.move)


def convert(inputs: Path, folder: Path) -> dict[str, Any]:
    """Return the median figures of converting with one worker."""
    results = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory(dir=folder) as output:
            results.append(run_command("convert", inputs, "-o", output, "--workers", 1))
    names = ("positions", "megabytes", "cpu_seconds")
    return {name: statistics.median(result[name] for result in results) for name in names}


def measure_form(name: str, content: bytes, folder: Path, *, speed: int) -> None:
    """Convert a file and one of ten times its size. The difference in CPU time leaves out the start-up."""
    path = folder / f"positions.{name}"
    results = []
    for copies in (1, 10):
        with path.open("wb") as file:
            file.writelines([content] * copies)  # A child's peak of memory is at least its parent's.
        results.append(convert(path, folder))
    path.unlink()
    once, tenfold = results
    positions_per_second = (tenfold["positions"] - once["positions"]) / (tenfold["cpu_seconds"] - once["cpu_seconds"])
    show(f"{name}: positions per CPU second", positions_per_second, at_least=speed)
    show(f"{name}: peak memory for {once['positions']:,} positions, MB", once["megabytes"])
    show(f"{name}: the same for ten times the input", tenfold["megabytes"], at_most=round(1.2 * once["megabytes"]))


def measure_small_files(games: Path, folder: Path) -> None:
    with zstandard.open(games) as file:
        texts = [b"[Event " + text for text in file.read(SMALL_FILES * 4096).split(b"[Event ")[1 : SMALL_FILES + 1]]
    (folder / "small").mkdir()
    for number, text in enumerate(texts):
        (folder / f"small/{number}.pgn").write_bytes(text)
    (folder / "one.pgn").write_bytes(b"".join(texts))
    one = convert(folder / "one.pgn", folder)["cpu_seconds"]
    many = convert(folder / "small", folder)["cpu_seconds"]
    show(f"{len(texts):,} games in one file, CPU seconds with the start-up", one)
    show("the same in a file each", many, at_most=round(2 * one, 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binpack", type=Path)
    parser.add_argument("games", type=Path)
    args = parser.parse_args()
    use_one_core()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        measure_small_files(args.games, folder)
        measure_form("binpack", args.binpack.read_bytes() * BINPACK_COPIES, folder, speed=2_000_000)
        converted = run_command("convert", args.binpack, "-o", folder / "data")
        size = sum(file.stat().st_size for file in (folder / "data").rglob("*") if file.is_file())
        show("binpack: bytes per position", size / converted["positions"], at_most=5)
        positions = list(itertools.islice(lone_positions(Dataset(folder / "data")), DISTINCT_POSITIONS))
        for name in positions[0]:
            text = "".join(texts[name] for texts in positions)
            measure_form(name, text.encode() * TEXT_COPIES, folder, speed=200_000)


if __name__ == "__main__":
    main()
