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
import zstandard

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
    many_games,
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
    """The arguments of each long-running command, up to the output folder."""
    return {
        "convert": ["convert", pgn_file, "-o"],
        "train": ["train", data, "--steps=40", *settings_of(**TINY), "-o"],
        "rl": ["rl", "--generations=1", *settings_of(**TINY_RL), "-o"],
    }


def resource_limit(kind, limit):
    """A function that sets the limit, for a child process to call before it starts the command."""
    return lambda: resource.setrlimit(kind, (limit, limit))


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
    home = tmp_path / ODD_NAME
    home.mkdir()
    pgn = home / f"{ODD_NAME} a.pgn"
    data = home / f"{ODD_NAME} data"
    run = home / f"{ODD_NAME} run"
    rl = home / f"{ODD_NAME} rl"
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
    ("name", "max_bytes"),
    [("convert", 100), ("convert", 20_000), ("train", 2000), ("train", 100_000), ("rl", 2000), ("rl", 100_000)],
)
def test_a_full_disk(name, max_bytes, commands, tmp_path):
    """A limit on the size of files stands in for the full disk, since it makes the same writes fail."""
    failed = cli(*commands[name], tmp_path, status=2, preexec_fn=resource_limit(resource.RLIMIT_FSIZE, max_bytes))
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
    expected = invoke("evaluate", STORED / "run", STORED / "games")  # This also fills the kernel cache.
    locked = tmp_path / "locked"
    for package in (crazyengine, DeepCrazyhouse):
        shutil.copytree(Path(package.__file__).parent, locked / package.__name__)
    shutil.copytree(STORED, locked / "stored")
    if cache == "empty":
        (locked / "cache").mkdir()
    else:
        shutil.copytree(cache_root(), locked / "cache")
    if cache == "damaged":
        # Every kernel is cut short, so those that the command loads are certainly among them.
        kernel_files = list((locked / "cache").rglob("*.nbc"))
        assert kernel_files
        for file in kernel_files:
            os.truncate(file, file.stat().st_size - 9)
    subprocess.run(["chmod", "-R", "a-w", locked], check=True)
    environment = os.environ | {"NUMBA_CACHE_DIR": "cache", "HOME": str(locked)}
    done = cli("evaluate", "stored/run", "stored/games", command=unprivileged(), env=environment, cwd=locked)
    assert f"policy_loss: {expected['policy_loss']:.4g}" in done.stdout.decode()
    expected_warnings = 0 if cache == "filled" else 1
    assert done.stderr.count(b"Set NUMBA_CACHE_DIR") == expected_warnings


def finished_parts(folder):
    return {part.file for part in Dataset(folder).parts()} if (folder / MANIFEST).exists() else set()


def kill_at_random(command, times, progress, max_delay):
    """Start and kill a command several times, and then let it finish. No kill may lose progress.

    Three starts in four are killed up to `max_delay` seconds after `progress()` has grown, and the others at any time.
    """
    rng = random.Random(0)
    for _ in range(times):
        before = progress()
        process = start(*command)
        if rng.random() < 0.75:
            wait_for(lambda: progress() > before, process)  # noqa: B023
            time.sleep(rng.random() * max_delay)
        else:
            time.sleep(rng.random() * 2)
        seen = progress()
        assert kill(process) == -signal.SIGKILL
        assert progress() >= seen
    return cli_json(*command)


@pytest.mark.slow
def test_twenty_kills_of_convert(tmp_path):
    pgn = tmp_path / "a.pgn.zst"
    pgn.write_bytes(b"".join(zstandard.compress(text, 1) for text in many_games(400)))
    command = ["convert", pgn, "-o", tmp_path / "a"]
    kill_at_random(command, times=20, progress=lambda: finished_parts(tmp_path / "a"), max_delay=0.05)
    invoke("convert", pgn, "-o", tmp_path / "b")
    assert part_files(tmp_path / "a") == part_files(tmp_path / "b")
    assert not list(tmp_path.rglob("*.tmp"))


@pytest.mark.slow
def test_fifteen_kills_of_train(data, tmp_path):
    command = ["train", data, "--steps=1500", *settings_of(**TINY, checkpoint_seconds=0.02, batch_steps=50), "-o"]
    kill_at_random([*command, tmp_path / "a"], times=15, progress=lambda: saved_step(tmp_path / "a"), max_delay=0.3)
    cli(*command, tmp_path / "b")
    assert (tmp_path / "a/model.onnx").read_bytes() == (tmp_path / "b/model.onnx").read_bytes()


@pytest.mark.slow
def test_fifteen_kills_of_rl(tmp_path):
    command = ["rl", "-o", tmp_path, "--generations=25", *settings_of(**TINY_RL)]
    result = kill_at_random(command, times=15, progress=lambda: finished_parts(tmp_path / "games"), max_delay=2)
    assert len({uci_moves(game) for game in stored_games(tmp_path / "games")}) == result["games"] == 25 * 12


def peak_megabytes(*arguments):
    process = start(*arguments, stdout=subprocess.DEVNULL, preexec_fn=resource_limit(resource.RLIMIT_DATA, 3 << 30))
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024


@pytest.mark.slow
def test_memory_does_not_grow_with_the_input(tmp_path):
    """Time is not checked here. benchmarks/convert.py shows that it grows in proportion to the input."""
    convert_peaks = {}
    train_peaks = {}
    for copies in (20, 200):
        pgn = tmp_path / "a.pgn"
        with pgn.open("wb") as file:
            file.writelines([bundled_text()] * copies)
        data = tmp_path / f"data{copies}"
        run = tmp_path / f"run{copies}"
        convert_peaks[copies] = peak_megabytes("convert", pgn, "-o", data, "--workers=2")
        train_peaks[copies] = peak_megabytes("train", data, "-o", run, "--steps=20", *settings_of(**TINY))
    assert convert_peaks[200] < 1.3 * convert_peaks[20]
    assert train_peaks[200] < 1.3 * train_peaks[20]
