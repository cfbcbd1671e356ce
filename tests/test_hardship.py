"""The commands as real processes, on a machine that fails them. After each failure the same command completes."""

import os
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import crazyengine
import DeepCrazyhouse
from crazyengine.jit.cache import cache_root
from DeepCrazyhouse import InputError
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.manifest import MANIFEST
from DeepCrazyhouse.storage import sole_writer
from driving import (
    COMMAND,
    STORED,
    TINY,
    TINY_RL,
    bundled_text,
    cli,
    cli_json,
    invoke,
    part_files,
    saved_step,
    settings_of,
    start,
    stored_games,
    uci_moves,
    wait_for,
)
from processes import kill

ODD_NAME = "Åke's échecs [1] 50% {x}"
NAMES = ["convert", "train", "rl"]


@pytest.fixture
def commands(pgn_file, data):
    return {
        "convert": ["convert", pgn_file, "-o"],
        "train": ["train", data, "--steps=40", *settings_of(**TINY), "-o"],
        "rl": ["rl", "--generations=1", *settings_of(**TINY_RL), "-o"],
    }


def limited(kind, most):
    return lambda: resource.setrlimit(kind, (most, most))


def unprivileged():
    """The command, bound by permissions even if the tests run as root."""
    if os.geteuid():
        return COMMAND
    if not shutil.which("setpriv"):
        pytest.skip("root needs setpriv to give up its rights")
    return ["setpriv", "--bounding-set=-dac_override", *COMMAND]


@pytest.mark.parametrize("name", NAMES)
def test_a_second_writer_is_refused(name, commands, tmp_path):
    with sole_writer(tmp_path), pytest.raises(InputError, match="Another process is writing"):
        invoke(*commands[name], tmp_path)
    assert [path.name for path in tmp_path.iterdir() if path.name != ".lock"] == []


@pytest.mark.slow
def test_odd_paths_serve_everywhere(pgn_file, tmp_path):
    (home := tmp_path / ODD_NAME).mkdir()
    pgn, data, run, rl = (home / f"{ODD_NAME} {name}" for name in ("a.pgn", "data", "run", "rl"))
    shutil.copy(pgn_file, pgn)
    assert invoke("convert", home, "-o", data)["games"] == 200
    invoke("train", data, "-o", run, "--steps=40", *settings_of(**TINY))
    invoke("rl", "-o", rl, "--init", run, "--generations=1", *settings_of(**TINY_RL, supervised_data=data))
    _, params = invoke("export", run, "-o", home / ODD_NAME, "--format=mxnet")["files"]
    assert invoke("arena", params, rl, "--games=2", "--nodes=2")["games"] == 2
    assert invoke("snapshots", run)["snapshots"]
    assert {path.name for path in tmp_path.iterdir()} == {ODD_NAME}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "most"), [("convert", 100), ("convert", 20_000), *((n, m) for n in NAMES[1:] for m in (2000, 100_000))]
)
def test_a_full_disk(name, most, commands, tmp_path):
    """A limit on the size of files fails the same writes."""
    failed = cli(*commands[name], tmp_path, status=2, preexec_fn=limited(resource.RLIMIT_FSIZE, most))
    assert b"File too large" in failed.stderr.splitlines()[-1]
    assert not list(tmp_path.rglob("*.tmp"))
    assert cli_json(*commands[name], tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_read_only_output_is_named(name, commands, tmp_path):
    tmp_path.chmod(0o555)
    message = cli(*commands[name], tmp_path, status=2, command=unprivileged()).stderr.decode()
    assert f"Permission denied: {tmp_path}" in message


@pytest.mark.slow
@pytest.mark.parametrize("cache", ["filled", "empty", "damaged"])
def test_a_read_only_package_dataset_and_kernel_cache(cache, tmp_path):
    expected, locked = invoke("evaluate", STORED / "run", STORED / "games"), tmp_path / "locked"
    for package in (crazyengine, DeepCrazyhouse):
        shutil.copytree(Path(package.__file__).parent, locked / package.__name__)
    shutil.copytree(STORED, locked / "stored")
    shutil.copytree(cache_root(), locked / "cache", ignore=shutil.ignore_patterns("*" * (cache == "empty")))
    for file in (locked / "cache").glob("*/samples.*") if cache == "damaged" else ():
        file.write_bytes(file.read_bytes()[:-9])
    subprocess.run(["chmod", "-R", "a-w", locked], check=True)
    surroundings = {"env": os.environ | {"NUMBA_CACHE_DIR": "cache", "HOME": str(locked)}, "cwd": locked}
    done = cli("evaluate", "stored/run", "stored/games", command=unprivileged(), **surroundings)
    assert f"policy_loss: {expected['policy_loss']:.4g}" in done.stdout.decode()
    assert done.stderr.count(b"Set NUMBA_CACHE_DIR") == (cache != "filled")


def finished_parts(folder):
    return {part.file for part in Dataset(folder).parts()} if (folder / MANIFEST).exists() else set()


def kill_at_random(command, times, progress, longest):
    """Each start is killed a random while after it has got further, or for one in four before that."""
    rng = random.Random(0)
    for _ in range(times):
        before, process = progress(), start(*command)
        if rng.random() < 0.75:
            wait_for(lambda: progress() > before, process)  # noqa: B023
            time.sleep(rng.random() * longest)
        else:
            time.sleep(rng.random() * 2)
        seen = progress()
        assert kill(process) == -signal.SIGKILL
        assert progress() >= seen
    return cli_json(*command)


@pytest.mark.slow
def test_twenty_kills_of_convert(tmp_path):
    (pgn := tmp_path / "a.pgn.zst").write_bytes(DeepCrazyhouse.bundled_games().read_bytes() * 400)
    kill_at_random(["convert", pgn, "-o", tmp_path / "a"], 20, lambda: finished_parts(tmp_path / "a"), 0.05)
    invoke("convert", pgn, "-o", tmp_path / "b")
    assert part_files(tmp_path / "a") == part_files(tmp_path / "b")
    assert not list(tmp_path.rglob("*.tmp"))


@pytest.mark.slow
def test_fifteen_kills_of_train(data, tmp_path):
    command = ["train", data, "--steps=1500", *settings_of(**TINY, checkpoint_seconds=0.02, batch_steps=50), "-o"]
    kill_at_random([*command, tmp_path / "a"], 15, lambda: saved_step(tmp_path / "a"), 0.3)
    cli(*command, tmp_path / "b")
    assert (tmp_path / "a/model.onnx").read_bytes() == (tmp_path / "b/model.onnx").read_bytes()


@pytest.mark.slow
def test_fifteen_kills_of_rl(tmp_path):
    command = ["rl", "-o", tmp_path, "--generations=25", *settings_of(**TINY_RL)]
    result = kill_at_random(command, 15, lambda: finished_parts(tmp_path / "games"), 2)
    assert len({uci_moves(game) for game in stored_games(tmp_path / "games")}) == result["games"] == 25 * 12


def peak_megabytes(*arguments):
    process = start(*arguments, stdout=subprocess.DEVNULL, preexec_fn=limited(resource.RLIMIT_DATA, 3 << 30))
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024


@pytest.mark.slow
def test_memory_does_not_grow_with_the_input(tmp_path):
    """That time grows in proportion is for benchmarks/convert.py to show."""
    peaks = []
    for times in (20, 200):
        with (pgn := tmp_path / "a.pgn").open("wb") as file:
            file.writelines([bundled_text()] * times)
        data, run = tmp_path / f"data{times}", tmp_path / f"run{times}"
        training = ["train", data, "-o", run, "--steps=20", *settings_of(**TINY)]
        peaks.append([peak_megabytes("convert", pgn, "-o", data, "--workers=2"), peak_megabytes(*training)])
    assert all(large < 1.3 * small for small, large in zip(*peaks, strict=True)), peaks
