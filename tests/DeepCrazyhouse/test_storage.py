"""Several writers of one file, and a writer that is killed."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from crazyengine import InputError
from DeepCrazyhouse import storage

WRITES_UNTIL_KILLED = """
import pathlib, sys
from DeepCrazyhouse import storage

path = pathlib.Path(sys.argv[1])
with storage.sole_writer_of_file(path), storage.atomic_write(path) as file:
    file.write(b"half")
    file.flush()
    print(flush=True)
    sys.stdin.read()
"""


def test_writers_of_one_file_never_mix_their_contents(tmp_path):
    path = tmp_path / "a"
    contents = [bytes([number]) * 10_000 * number for number in range(1, 5)]

    def write_and_read(content):
        storage.write_file(path, content)
        return path.read_bytes()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, contents * 25)) <= set(contents)
    assert list(tmp_path.iterdir()) == [path]


def test_a_live_writer_keeps_others_out_and_a_killed_one_leaves_nothing_for_good(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_SECONDS_TO_WAIT_FOR_A_WRITER", 0.05)
    path = tmp_path / "a"
    command = [sys.executable, "-c", WRITES_UNTIL_KILLED, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(InputError, match="Another process is writing"):
            storage.write_file(path, b"new")
        with pytest.raises(InputError, match="Another process is writing"), storage.sole_writer_of_file(path):
            pass
        assert storage.temporary_files(path)[0].read_bytes() == b"half"
        writer.kill()
    with storage.sole_writer_of_file(path):
        storage.write_file(path, b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"new"]
