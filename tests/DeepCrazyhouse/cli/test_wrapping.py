"""What the commands print fits 80 columns, and a failed write names its file."""

import errno
import signal
import subprocess
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from DeepCrazyhouse import InputError
from DeepCrazyhouse.cli.formatting import format_table
from DeepCrazyhouse.cli.main import commands, main
from DeepCrazyhouse.cli.wrapping import wrap
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import sole_writer
from DeepCrazyhouse.tensorboard import EventLog
from DeepCrazyhouse.training.logger import HISTORY_FILE, append_point
from driving import COMMAND, STORED, TINY, cli, settings_of

needs_a_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")


@pytest.mark.parametrize("words", [[], *([name] for name in commands.commands)])
def test_help_fits(words):
    assert max(map(len, CliRunner().invoke(commands, [*words, "--help"]).output.splitlines())) <= 80


@pytest.mark.slow
def test_a_piped_run_writes_plain_lines_that_fit(pgn_file, tmp_path):
    for command in (
        ["convert", pgn_file, "-o", "data"],
        ["train", "data", "-o", "run", "--minutes=0.2", *settings_of(**TINY)],
        ["snapshots", "run"],
        ["arena", "run/model-int8.onnx", "run/model.onnx", "--games=2", "--nodes=1"],
    ):
        done = cli(*command, cwd=tmp_path)
        assert [line for line in (done.stdout + done.stderr).split(b"\n") if len(line) > 80 or b"\r" in line] == []
        assert (b"training: " in done.stderr) == (command[0] == "train")


def test_long_lines_break_between_sentences_and_never_in_a_path():
    path = "/home/a user/" + "games of mine/" * 8
    assert wrap(f"{path} is in the way. Move it.") == f"{path} is in the way.\nMove it."
    assert wrap("  " + "word " * 19 + "end.") == "  " + "word " * 14 + "word\n  " + "word " * 4 + "end."


@pytest.mark.parametrize("path", ["run/model-int8.onnx", "../run", "./data/replaced/c30210aedb"])
def test_a_sentence_with_a_relative_path_fits(path):
    sentence = f"{path} against {path}: +1 =0 -1, +0 Elo (95%: -340 to +340) in 2 games, 1 of them distinct."
    assert max(map(len, wrap(sentence).splitlines())) <= 80
    assert wrap(sentence).split() == sentence.split()


def test_a_wide_table_goes_on_below():
    row = {"name": "x", "a" * 40: 1, "b" * 30: 2, "c" * 30: 3}
    lines = [line.split() for line in format_table([row])]
    assert lines == [["name", "a" * 40, "b" * 30], ["x", "1", "2"], [], ["name", "c" * 30], ["x", "3"]]


@needs_a_full_device
def test_a_full_disk_names_the_history(tmp_path):
    (tmp_path / HISTORY_FILE).symlink_to("/dev/full")
    with pytest.raises(OSError, match=f"No space left.*{HISTORY_FILE}"):
        append_point(tmp_path, 1, {})


def test_a_full_disk_names_the_logs(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left")

    events = EventLog(tmp_path / "logs", 0)
    monkeypatch.setattr("tensorboardX.record_writer.RecordWriter.write", fail)
    with pytest.raises(OSError, match=r"No space left.*logs"):
        events.add_scalars({"loss": 1.0}, 1)


@pytest.mark.slow
@needs_a_full_device
def test_a_full_disk_names_standard_output():
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([*COMMAND, "dump", STORED / "games"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "Error: No space left on device: standard output\n")


def test_another_programs_lock_file_is_left_alone(tmp_path):
    (tmp_path / ".lock").write_text("1234")
    with pytest.raises(InputError, match=r"\.lock is another program's"), sole_writer(tmp_path):
        pass
    assert (tmp_path / ".lock").read_text() == "1234"


def run_until_interrupted(command, callback, monkeypatch):
    monkeypatch.setattr(commands.commands[command.split()[0]], "callback", callback)
    monkeypatch.setattr("sys.argv", ["", *command.split()])
    for changed in ("handlers", "propagate"):
        monkeypatch.setattr(log, changed, getattr(log, changed))
    with pytest.raises(SystemExit, match="130"):
        main()


@pytest.mark.parametrize(("command", "continues"), [("convert a -o b", True), ("dump a", False)])
def test_ctrl_c_promises_to_continue_only_where_that_is_true(command, continues, monkeypatch, capsys):
    def interrupt(**_):
        raise KeyboardInterrupt

    run_until_interrupted(command, interrupt, monkeypatch)
    assert ("same command continues" in capsys.readouterr().err) == continues


def test_ctrl_c_ends_a_command_even_if_it_strikes_in_a_destructor(monkeypatch):
    class Handle:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def work(**_):
        Handle()
        for _ in range(500):
            time.sleep(0.01)
        pytest.fail("The command went on.")

    run_until_interrupted("dump a", work, monkeypatch)
