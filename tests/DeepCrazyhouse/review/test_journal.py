"""`annotate` after a stop of any kind, and beside a second copy."""

import os
import resource
import shutil
import signal
from pathlib import Path

import pytest

from crazyengine import InputError
from crazyengine.model_paths import model_file
from DeepCrazyhouse.ownership import FILE_LIST
from DeepCrazyhouse.review import annotation
from DeepCrazyhouse.review.game_review import review_game
from driving import bundled_text, cli, invoke, start, wait_for
from processes import kill

OPENINGS = ["1. e4 f6 2. d4 g5 *", "1. d4 e5 2. Bg5 *", "1. e4 e5 2. Ke3 *", "1. c4 d5 2. Qb3 *", "1. e4 f6 2. d4 *"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def annotate(tmp_path, monkeypatch):
    """Return the number of games searched, the result and the output. `before` is called before each search."""

    def run(games, *options, output="out.pgn", nodes=("--nodes=50",), before=lambda _: None):
        searched = []

        def counting(*arguments):
            before(len(searched))
            searched.append(arguments)
            return review_game(*arguments)

        monkeypatch.setattr(annotation, "review_game", counting)
        (tmp_path / "in.pgn").write_text("".join(f'[White "Ann"]\n\n{game}\n\n' for game in games))
        result = invoke("annotate", "in.pgn", "-o", output, *nodes, *options)
        return len(searched), result | {"output": ""}, (tmp_path / output).read_bytes()

    return run


def stop_after_two(searched):
    if searched == 2:
        raise MemoryError


@pytest.mark.parametrize(("lost_bytes", "searches"), [(0, 2), (1, 3), (30, 3)])
def test_finished_games_are_not_searched_again(annotate, tmp_path, lost_bytes, searches):
    with pytest.raises(MemoryError):
        annotate(OPENINGS, before=stop_after_two)
    journal = tmp_path / ".out.pgn.journal"
    os.truncate(journal, journal.stat().st_size - lost_bytes)
    assert annotate(OPENINGS) == (searches, *annotate(OPENINGS, output="whole.pgn")[1:])
    assert {path.name for path in tmp_path.iterdir()} == {"in.pgn", "out.pgn", "whole.pgn", FILE_LIST}


@pytest.mark.parametrize(
    ("games", "options", "searches"),
    [
        (["1. e4 {Mine.} f6 2. d4 g5 *", *reversed(OPENINGS[1:])], [], 3),
        (OPENINGS, ["--nodes=20"], 4),
        (OPENINGS, ["--model=bundled:chess"], 4),
    ],
)
def test_changed_games_and_settings_get_no_earlier_result(annotate, caplog, games, options, searches):
    with pytest.raises(MemoryError):
        annotate(OPENINGS, before=stop_after_two)
    assert annotate(games, *options) == (searches, *annotate(games, *options, output="whole.pgn")[1:])
    assert ("Starting again" in caplog.text) == bool(options)


@pytest.mark.parametrize("model", ["bundled:chess", "net.onnx"])
def test_a_continued_run_keeps_the_nodes_and_the_model_that_are_left_out(annotate, model):
    shutil.copy(model_file(Path("bundled:chess")), "net.onnx")
    whole = annotate(OPENINGS, "--model", model, output="whole.pgn")
    with pytest.raises(MemoryError):
        annotate(OPENINGS, "--model", model, before=stop_after_two)
    assert annotate(OPENINGS, nodes=()) == (2, *whole[1:])


def test_a_continued_run_names_a_model_that_is_gone(annotate, tmp_path):
    shutil.copy(model_file(Path("bundled:chess")), "net.onnx")
    with pytest.raises(MemoryError):
        annotate(OPENINGS, "--model=net.onnx", before=stop_after_two)
    (tmp_path / "net.onnx").rename("moved.onnx")
    with pytest.raises(InputError, match=r"net\.onnx is gone"):
        annotate(OPENINGS)
    assert annotate(OPENINGS, "--model=moved.onnx", nodes=())[0] == 2


def test_files_of_the_user_stay_even_if_they_appear_during_the_run(annotate, tmp_path):
    with pytest.raises(InputError, match=r"out\.pgn is in the way"):
        annotate(OPENINGS, before=lambda _: (tmp_path / "out.pgn").write_text("mine"))
    (tmp_path / "out.pgn").rename(".other.pgn.journal")
    assert annotate(OPENINGS)[0] == 0
    with pytest.raises(InputError, match="journal is in the way"):
        annotate(OPENINGS, output="other.pgn")
    assert (tmp_path / ".other.pgn.journal").read_text() == "mine"


@pytest.mark.slow
def test_signals_a_second_copy_and_a_full_disk(tmp_path):
    (tmp_path / "in.pgn").write_bytes(b"[Event ".join(bundled_text().split(b"[Event ")[:41]))
    command = ["annotate", "in.pgn", "--nodes=200", "-o"]
    journal = tmp_path / ".out.pgn.journal"

    def finished():
        return journal.read_bytes().split(b"\n")[1:-1] if journal.exists() else []

    invoke(*command, "whole.pgn")
    full = cli(
        *command, "out.pgn", status=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000,) * 2)
    )
    assert b"File too large" in full.stderr and finished()
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        before = finished()
        process = start(*command, "out.pgn")
        wait_for(lambda: len(finished()) > len(before), process)  # noqa: B023
        with pytest.raises(InputError, match="Another process is writing"):
            invoke(*command, "out.pgn")
        assert kill(process, stop)
        assert finished()[: len(before)] == before and len(set(finished())) == len(finished())
    invoke(*command, "out.pgn")
    assert (tmp_path / "out.pgn").read_bytes() == (tmp_path / "whole.pgn").read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {"in.pgn", "out.pgn", "whole.pgn", FILE_LIST}
