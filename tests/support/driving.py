"""Helpers that run the commands, in this process or in a child, and that read what the commands wrote."""

import io
import json
import os
import shutil
import subprocess
import sys
import time
from importlib import resources
from pathlib import Path

import chess.pgn
import chess.variant
import filelock
import zstandard
from click.testing import CliRunner
from tensorboardX.proto.event_pb2 import Event

from DeepCrazyhouse import InputError, PGN2PlanesConverter, TrainConfig
from DeepCrazyhouse.cli.main import commands
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dump import dump_dataset
from DeepCrazyhouse.training.backend_choice import choose_machine, open_backend
from DeepCrazyhouse.training.checkpoints import Checkpoints

COMMAND = [sys.executable, "-m", "DeepCrazyhouse"]
SUPPORT = Path(__file__).parent
ROOT = SUPPORT.parents[1]
STORED = ROOT / "tests/stored/v1"
TINY = {"blocks": 1, "channels": 16, "batch_size": 32, "val_positions": 128, "cpu_count": 1, "context": "cpu"}
TINY_RL = {
    "blocks": 1,
    "channels": 16,
    "batch_size": 32,
    "cpu_count": 1,
    "simulations": 4,
    "games_per_part": 4,
    "games_per_generation": 12,
    "val_share": 0.2,
    "arena_games": 4,
    "arena_nodes": 2,
    "anchor_games": 2,
}


def cli(*arguments, status=0, command=COMMAND, **options):
    """Run a command in a child process, and check that it ends with `status` and without a traceback."""
    done = subprocess.run([*command, *map(str, arguments)], capture_output=True, timeout=600, **options)
    assert done.returncode == status, done.stderr.decode()
    assert b"Traceback" not in done.stderr
    return done


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


def invoke(*arguments):
    """Run a command in this process, which saves its imports. An error that it would print is raised instead."""
    words = [*map(str, arguments), "--json", "--quiet"]
    return json.loads(CliRunner().invoke(commands, words, catch_exceptions=False, standalone_mode=False).stdout)


def made_once(tmp_path_factory, name, make):
    """A folder that `make` fills, with its result in result.json.

    The first test process that needs the folder makes it, and each gets a copy that its tests may add to.
    """
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    folder = shared / f"shared-{name}"
    with filelock.FileLock(shared / f"shared-{name}.lock"):
        if not (folder / "result.json").exists():
            result = make(folder)
            (folder / "result.json").write_text(json.dumps(result))
    return shutil.copytree(folder, tmp_path_factory.mktemp(name), dirs_exist_ok=True)


def settings_of(**settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def start(*arguments, command=COMMAND, **options):
    return subprocess.Popen([*command, *map(str, arguments)], stderr=subprocess.DEVNULL, **options)


def wait_for(condition, process):
    """Wait until `condition()` holds. The test fails if the process ends first."""
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, "the process ended too early"
        assert time.monotonic() < deadline
        time.sleep(0.005)


def saved_step(folder):
    """The step of a run's newest checkpoint, or 0 if none can be read."""
    try:
        checkpoint = Checkpoints(folder).newest()
    except (InputError, FileNotFoundError):  # The running process may rename a checkpoint at any moment.
        return 0
    return checkpoint.progress.step if checkpoint else 0


def convert(pgn, folder, **options):
    return PGN2PlanesConverter(pgn_dir=pgn, data_dir=folder, **options).convert()


def read_games(text):
    handle = io.StringIO(text)
    return list(iter(lambda: chess.pgn.read_game(handle), None))


def stored_games(folder, split=None):
    return read_games("\n\n".join(dump_dataset(Dataset(folder), split)))


def uci_moves(game):
    return " ".join(move.uci() for move in game.mainline_moves())


def first_copies(games):
    """Yield python-chess's games without those that have the start, moves, players and date of an earlier one."""
    seen = set()
    for game in games:
        names_and_date = ["".join(filter(str.isalnum, game.headers[tag].lower())) for tag in ("White", "Black", "Date")]
        key = (game.board().epd(), uci_moves(game), *names_and_date)
        if key not in seen:
            seen.add(key)
            yield game


def golden_boards(golden):
    """The board of each row of CrazyAra's golden planes, and the move that was played there."""
    for game, ply in zip(golden["game"], golden["ply"], strict=True):
        board_class = chess.variant.find_variant(golden["variant"][game])
        board = board_class(golden["start_fen"][game], chess960=golden["chess960"][game])
        moves = golden["moves"][game].split()
        for move in moves[:ply]:
            board.push_uci(move)
        yield board, board.parse_uci(moves[ply])


def overall(result):
    """A result without its nested objects, such as the metrics by phase."""
    return {key: value for key, value in result.items() if not isinstance(value, dict)}


def part_files(folder):
    """Name and content of each part, in the dataset's order."""
    return [(part.file, (folder / part.file).read_bytes()) for part in Dataset(folder).parts()]


def tensorboard_events(run):
    for file in (run / "logs").iterdir():
        rest = file.read_bytes()
        # A record is an 8-byte length, a 4-byte checksum, the event, and another 4-byte checksum.
        while rest:
            size = int.from_bytes(rest[:8], "little")
            yield Event.FromString(rest[12 : 12 + size])
            rest = rest[16 + size :]


def bundled_text():
    packed = resources.files("DeepCrazyhouse.recipes.demo") / "crazyhouse-engine-games.pgn.zst"
    return zstandard.decompress(packed.read_bytes())


def many_games(times):
    """Yield the bundled games several times over, each time with other players, so that they are no duplicates."""
    text = bundled_text()
    for number in range(times):
        yield text.replace(b'[White "', b'[White "%d ' % number)


def tiny_config(folder, **settings):
    return TrainConfig(**TINY | {"total_it": 12, "export_dir": folder, "log_metrics_to_tensorboard": False, **settings})


def backend_for(net, layout, config):
    return open_backend(net, layout, config, choose_machine(config, net))


def first_batch(folder, rows=64):
    dataset = Dataset(folder)
    layout = dataset.layout()
    return layout, next(BatchMaker(layout, layout.policy()).in_order(dataset.sample_positions("train", rows), rows))


def export_by_tracing(*arguments, **options):
    """PyTorch's older ONNX exporter, which was its only one before version 2.5."""
    import torch

    if torch.__version__ >= "2.5":
        options["dynamo"] = False
    torch.onnx.export(*arguments, **options)


def without(module):
    """The command, as it runs where a module is not installed."""
    return [sys.executable, "-c", f"import sys; sys.modules[{module!r}] = None; import DeepCrazyhouse.__main__"]
