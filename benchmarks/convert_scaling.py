"""The converter's serial share, and the cost of many small files: python benchmarks/convert_scaling.py GAMES.pgn.zst

It needs the programs zstd and pzstd.
"""

import argparse
import itertools
import subprocess
import tempfile
import time
from pathlib import Path

import zstandard

from crazyengine.cores import usable_cores
from DeepCrazyhouse import PGN2PlanesConverter
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.stream import BatchStream, Cursor
from DeepCrazyhouse.data.store.dataset import Dataset
from measuring import run_command, show, wall_seconds

TEXT_BYTES = 700_000_000
WORKERS = 16
SMALL_FILES = 3000


def write_inputs(text: bytes, folder: Path) -> dict[str, Path]:
    """A window of 2 MiB is too short to see that the text repeats."""
    plain = folder / "large.pgn"
    plain.write_bytes(text * (TEXT_BYTES // len(text) + 1))
    inputs = {"plain text": plain}
    for program in ("pzstd", "zstd"):
        inputs[program] = folder / f"{program}.pgn.zst"
        subprocess.run([program, "-3", "--quiet", plain, "-o", inputs[program]], check=True)
    return inputs


def measure_serial_share(name: str, path: Path, output: Path) -> None:
    """The main thread's share of the CPU time. It can be measured on any number of cores."""
    converter = PGN2PlanesConverter(pgn_dir=path, data_dir=output, workers=WORKERS, dataset_type="auto", log_lvl=40)
    main_before = time.thread_time()
    all_before = time.process_time()
    converter.convert()
    share = (time.thread_time() - main_before) / (time.process_time() - all_before)
    show(f"{name}: serial share, %", 100 * share, at_most=3)


def measure_speedup(name: str, path: Path, output: Path) -> None:
    one, many = (
        run_command("convert", path, "-o", output / str(workers), "--workers", workers) for workers in (1, WORKERS)
    )
    show(f"{name}: {WORKERS} workers over one", one["seconds"] / many["seconds"], at_least=11)


def read_first_batch(data: Path) -> None:
    dataset = Dataset(data)
    maker = BatchMaker(dataset.layout(), dataset.layout().policy())
    next(BatchStream(dataset, dataset.parts("train"), maker).batches(Cursor()))


def measure_small_files(text: bytes, folder: Path) -> None:
    folder.mkdir()
    games = itertools.cycle(text.split(b"[Event ", SMALL_FILES + 1)[1:-1])
    for number in range(SMALL_FILES):
        (folder / f"{number}.pgn").write_bytes(b"[Event " + next(games))
    run_command("convert", folder / "0.pgn", "-o", folder / "one", "--split", "train")
    read_first_batch(folder / "one")  # This loads the kernels.
    result = run_command("convert", folder, "-o", folder / "all")
    show(f"{SMALL_FILES:,} files of one game: converting, seconds", result["seconds"])
    show(
        "from opening them to the first batch, seconds",
        wall_seconds(lambda: read_first_batch(folder / "all")),
        at_most=3,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path)
    with zstandard.open(parser.parse_args().games) as file:
        text = file.read(TEXT_BYTES)
    text = text[: text.rindex(b"[Event ")]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        measure_small_files(text, folder / "small")
        PGN2PlanesConverter(pgn_dir=folder / "small/0.pgn", data_dir=folder / "warm").convert()
        for name, path in write_inputs(text, folder).items():
            measure_serial_share(name, path, folder / name)
            if usable_cores() >= WORKERS:
                measure_speedup(name, path, folder / name)


if __name__ == "__main__":
    main()
