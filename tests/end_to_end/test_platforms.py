"""What Windows does differently, as far as any system can act it out."""

import locale
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from crazyengine.uci.main import decode_command
from DeepCrazyhouse import storage
from DeepCrazyhouse.arena.engines import split_command
from DeepCrazyhouse.process_pool import ProcessPool
from dialogue import Dialogue
from driving import TINY_RL, cli, settings_of

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.mark.parametrize(
    ("command", "platform", "words"),
    [
        (r"C:\engines\x.exe --net D:\a#1.bin", "win32", [r"C:\engines\x.exe", "--net", r"D:\a#1.bin"]),
        (r'"C:\Program Files\x.exe" \\host\O' + "'Hara", "win32", [r"C:\Program Files\x.exe", r"\\host\O'Hara"]),
        (r"my\ engine 'a b' c#d", "linux", ["my engine", "a b", "c#d"]),
    ],
)
def test_an_engines_command_is_split_by_the_rules_of_the_system(command, platform, words):
    assert split_command(command, platform) == words


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_windows_gui_may_write_a_name_in_either_encoding(encoding, monkeypatch):
    monkeypatch.setattr(os, "fsdecode", lambda line: line.decode("utf-8", "surrogatepass"))
    monkeypatch.setattr(locale, "getencoding", lambda: "cp1252")
    command = r"setoption name Model value C:\Users\José\model.onnx"
    assert decode_command(command.encode(encoding)) == command


@on_linux
def test_the_engines_libraries_do_not_see_the_guis_pipe():
    with Dialogue() as engine:
        engine.ask("uci", until="uciok")
        assert Path(f"/proc/{engine.process.pid}/fd/0").readlink() == Path(os.devnull)


def refuse_renames(monkeypatch, times, winerror):
    replace = Path.replace
    refusals = iter(range(times))

    def replace_unless_open(source, target):
        if next(refusals, None) is None:
            return replace(source, target)
        error = PermissionError(13, "Access is denied")
        error.winerror = winerror
        raise error

    monkeypatch.setattr(Path, "replace", replace_unless_open)


def test_a_file_is_replaced_once_its_reader_has_let_go(tmp_path, monkeypatch):
    refuse_renames(monkeypatch, times=3, winerror=32)
    storage.write_file(tmp_path / "a", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"]


@pytest.mark.parametrize(("winerror", "refusals"), [(5, 10**6), (None, 1)])
def test_a_lasting_refusal_is_named_and_keeps_the_old_file(winerror, refusals, tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(b"old")
    monkeypatch.setattr(storage, "_SECONDS_TO_WAIT_FOR_READERS", 0.05)
    refuse_renames(monkeypatch, times=refusals, winerror=winerror)
    with pytest.raises(PermissionError, match="Access is denied"):
        storage.write_file(tmp_path / "a", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


# This runs a command, and ends it as soon as it renames or deletes a file that it has open or mapped.
AS_STRICT_AS_WINDOWS = """
import os, sys
from pathlib import Path

def check(event, arguments):
    if event in ("os.rename", "os.remove"):
        in_use = {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}
        in_use |= {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
        for path in arguments[: 2 if event == "os.rename" else 1]:
            if os.path.realpath(path) in in_use and not str(path).endswith(".lock"):
                print("Still open:", path, file=sys.stderr, flush=True)
                os._exit(3)

sys.addaudithook(check)
from DeepCrazyhouse.cli.main import main
main()
"""


@on_linux
@pytest.mark.slow
def test_no_command_renames_or_deletes_a_file_that_it_has_open(pgn_file, tmp_path):
    tiny = settings_of(blocks=1, channels=8, batch_steps=2, val_positions=64)
    commands = [
        ["convert", pgn_file, "-o", "data"],
        ["convert", pgn_file, "-o", "data", "--unique"],
        ["train", "data", "-o", "run", "--steps=6", *tiny],
        ["train", "data", "-o", "run", "--steps=6", *tiny],
        ["export", "run", "-o", "run/model.onnx"],
        ["rl", "-o", "rl", "--generations=2", *settings_of(**TINY_RL)],
        ["rl", "-o", "sparse", "--config=sparse", "--generations=1", "--set=games_per_generation=20"],
        ["rl", "-o", "sparse", "--config=sparse", "--generations=2", "--set=games_per_generation=20"],
    ]
    for command in commands:
        cli(*command, command=[sys.executable, "-c", AS_STRICT_AS_WINDOWS], cwd=tmp_path)
    assert (tmp_path / "sparse/model-int8.onnx").exists()


def test_a_pool_has_no_more_workers_than_windows_allows(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        pool = ProcessPool("test", workers=64)
        with pytest.raises(ValueError, match="max_workers must be <= 61"):
            ProcessPoolExecutor(64)
    with pool:
        assert pool.call(abs, -1) == 1
        assert pool._executor._max_workers == 61
