"""The rates that limit large jobs first: python benchmarks/scaling.py LICHESS_DUMP.pgn.zst MODEL"""

import argparse
import itertools
import tempfile
import time
from pathlib import Path

import zstandard

from DeepCrazyhouse.data.convert.conversion import CHUNK_BYTES
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.stream import BatchStream, Cursor
from DeepCrazyhouse.data.pgn.chunks import read_chunks
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.game_store import open_store
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from measuring import run_command, show, use_one_core

TEXT_BYTES = 600e6
SELFPLAY_GAMES = 200


def measure_converting(dump: Path, folder: Path) -> None:
    with zstandard.open(dump) as file:
        text = file.read(int(TEXT_BYTES))
    text = text[: text.rindex(b"[Event ")]
    copies = int(TEXT_BYTES // len(text))
    large = folder / "large.pgn.zst"
    large.write_bytes(zstandard.compress(text, 19) * copies)
    result = run_command("convert", large, "-o", folder / "data", "--workers", 1)
    dataset = Dataset(folder / "data")
    games = result["games"]
    show("text, bytes per game", copies * len(text) / games)
    show("positions per game", result["positions"] / games)
    show("convert, games/s", games / result["seconds"])
    began = time.perf_counter()
    for _ in read_chunks(Source(large), CHUNK_BYTES["games"]):
        pass
    show("only unpacking and cutting the input, games/s", games / (time.perf_counter() - began))
    maker = BatchMaker(dataset.layout(), dataset.layout().policy())
    began = time.perf_counter()
    draws = BatchStream(dataset, dataset.parts("train"), maker, 1024).batch_rows(Cursor())
    batches = sum(1 for _ in itertools.islice(draws, 15_000))
    show("only replaying and shuffling for training, positions/s", 1024 * batches / (time.perf_counter() - began))


def measure_playing(path: Path, folder: Path) -> None:
    model = read_model(path)
    parts: list[Games] = []
    variant = models.layout_of(model).variant
    player = SelfPlay(SelfPlayConfig(context="cpu"), variant)
    began = time.perf_counter()
    player.play_model(model, GameRequest(name="", seed=[], store=parts.append, games=SELFPLAY_GAMES))
    show("self-play, games/s", SELFPLAY_GAMES / (time.perf_counter() - began))
    show("evaluations per game", player.evaluations / SELFPLAY_GAMES)
    with open_store(folder / "games", variant, 0.03) as store:
        store.add("", parts[0])
        source = store.source("")
        show("dataset, bytes per game", sum(part.bytes for part in source.parts) / source.games)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path, help="A Lichess dump. A short one is repeated.")
    parser.add_argument("model", type=Path)
    args = parser.parse_args()
    use_one_core()
    with tempfile.TemporaryDirectory() as scratch:
        measure_converting(args.dump, Path(scratch))
        measure_playing(args.model, Path(scratch))


if __name__ == "__main__":
    main()
