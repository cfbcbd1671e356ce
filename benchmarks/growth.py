"""Costs that must not grow faster than the work: python benchmarks/growth.py [GAMES.pgn.zst]

The default games are those of the demo. With 16 cores, the converter's speed-up is measured too.
"""

import argparse
import itertools
import logging
import struct
import tempfile
import time
from importlib import resources
from pathlib import Path

import numpy as np
import zstandard

from crazyengine.cores import usable_cores
from DeepCrazyhouse import PGN2PlanesConverter
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.groups import WHOLE, Share
from DeepCrazyhouse.data.loader.stream import BatchStream, Cursor
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.game_store import open_store
from measuring import show, wall_seconds, with_other_players

TEXT_BYTES = 700_000_000
WORKERS = 16
PZSTD_FRAME_BYTES = 8 << 20
PZSTD_MAGIC = 0x184D2A50
SMALL_FILES = 3000
PARTS = 10_000
TIMED_PARTS = 200
GAMES_PER_PART = 100
RANKS = 8
BATCH_SIZE = 4096


def convert(games: Path, output: Path, workers: int | None = None) -> float:
    """Return the seconds."""
    converter = PGN2PlanesConverter(
        pgn_dir=games, data_dir=output, workers=workers, dataset_type="auto", log_lvl=logging.ERROR
    )
    return float(converter.convert().seconds)


def write_inputs(text: bytes, folder: Path) -> dict[str, Path]:
    """zstd's default window of 2 MiB is too short to see that the text repeats."""
    text = with_other_players(text, TEXT_BYTES // len(text) + 1)
    starts = range(0, len(text), PZSTD_FRAME_BYTES)
    frames = (zstandard.compress(text[start : start + PZSTD_FRAME_BYTES]) for start in starts)
    contents = {
        "plain text": text,
        "pzstd's frames": b"".join(struct.pack("<III", PZSTD_MAGIC, 4, len(frame)) + frame for frame in frames),
        "one zstd frame": zstandard.compress(text),
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    return {name: folder / name for name in contents}


def measure_converting(name: str, games: Path, output: Path) -> None:
    """The serial share is the main thread's share of the CPU time, which any number of cores can measure."""
    main_before = time.thread_time()
    all_before = time.process_time()
    seconds = convert(games, output, WORKERS)
    share = (time.thread_time() - main_before) / (time.process_time() - all_before)
    show(f"{name}: serial share, %", 100 * share, at_most=3)
    if usable_cores() >= WORKERS:
        show(f"  {WORKERS} workers over one", convert(games, output / "alone", workers=1) / seconds, at_least=11)


def draw_batches(data: Path, count: int, share: Share = WHOLE) -> None:
    dataset = Dataset(data)
    maker = BatchMaker(dataset.layout(), dataset.layout().policy())
    batches = BatchStream(dataset, dataset.parts("train"), maker, BATCH_SIZE).batch_rows(Cursor(), share)
    for _ in range(count):
        next(batches)


def measure_ranks(data: Path) -> None:
    count = Dataset(data).positions("train") // BATCH_SIZE // 3
    alone = wall_seconds(lambda: draw_batches(data, count))
    shared = wall_seconds(lambda: draw_batches(data, count, Share(rank=1, world_size=RANKS)))
    show(f"reading and replaying: one of {RANKS} ranks, % of a single process", 100 * shared / alone)


def measure_small_files(text: bytes, folder: Path) -> None:
    folder.mkdir()
    games = itertools.cycle(text.split(b"[Event ", SMALL_FILES + 1)[1:-1])
    for number in range(SMALL_FILES):
        (folder / f"{number}.pgn").write_bytes(b"[Event " + next(games))
    show(f"{SMALL_FILES:,} files of one game: converting, seconds", convert(folder, folder / "data"))
    seconds = wall_seconds(lambda: draw_batches(folder / "data", 1))
    show("  from opening their dataset to the first batch, seconds", seconds, at_most=3)


def measure_storing(games: Games, folder: Path) -> None:
    rng = np.random.default_rng(0)
    seconds = []
    with open_store(folder, games.setups[0].variant, val_share=0) as store:
        for _ in range(PARTS + TIMED_PARTS):
            part = games.select(rng.choice(len(games), GAMES_PER_PART))
            began = time.perf_counter()
            store.add("", part)
            seconds.append(time.perf_counter() - began)
    first_speed = TIMED_PARTS * GAMES_PER_PART / sum(seconds[:TIMED_PARTS])
    last_speed = TIMED_PARTS * GAMES_PER_PART / sum(seconds[-TIMED_PARTS:])
    show("storing the first parts, games/s", first_speed)
    show(f"  after {PARTS:,} parts", last_speed, at_least=round(first_speed / 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    demo_games = resources.files("DeepCrazyhouse.recipes.demo") / "crazyhouse-engine-games.pgn.zst"
    parser.add_argument("games", type=Path, nargs="?", default=demo_games)
    with zstandard.open(parser.parse_args().games) as file:
        text = file.read(TEXT_BYTES)
    text = text[: text.rindex(b"[Event ")]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # These first calls load the kernels.
        (folder / "once.pgn").write_bytes(text)
        convert(folder / "once.pgn", folder / "once")
        draw_batches(folder / "once", 1)
        for number, (name, games) in enumerate(write_inputs(text, folder).items()):
            measure_converting(name, games, folder / str(number))
        measure_ranks(folder / "0")
        measure_small_files(text, folder / "small")
        once = Dataset(folder / "once")
        measure_storing(once.games(once.parts()[0], with_tags=True), folder / "parts")


if __name__ == "__main__":
    main()
