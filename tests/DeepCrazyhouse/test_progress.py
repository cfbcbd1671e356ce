"""Progress in log files, and in the process's title as `ps` shows it."""

import logging
import os
import re
import sys
import types

import pytest

from DeepCrazyhouse.progress import process_title, progress_bar
from driving import TINY, settings_of, start, wait_for
from processes import kill, title


def test_a_log_gets_a_plain_line_now_and_then(capsys, caplog, monkeypatch):
    now = [0]
    monkeypatch.setattr("DeepCrazyhouse.progress.time", types.SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    caplog.set_level(logging.INFO, "DeepCrazyhouse")
    with progress_bar("working", total=25, mininterval=0, miniters=1) as bar, progress_bar("inner") as inner:
        for _ in range(25):
            now[0] += 1
            bar.set_postfix_str("a long remark " * 9, False)
            bar.update()
            bar.clear()
        inner.refresh()
    lines = capsys.readouterr().err.split("\n")
    assert [line.partition(" in ")[0] for line in lines] == ["working: 40%", "working: 80%", "inner: 0", ""]
    assert all(line.isprintable() and len(line) <= 80 for line in lines)


def test_the_outermost_bar_shows_in_the_title_and_leaves_it_as_it_was():
    with process_title("AB"), progress_bar("hard work", total=8) as bar:
        bar.update(2)
        with progress_bar("inner", total=1) as inner:
            inner.update()
        assert title(os.getpid()).startswith(b"@AB_hard-work_25%#")
    assert b"@AB" not in title(os.getpid())


@pytest.mark.slow
def test_training_shows_its_time_left(data, tmp_path):
    process = start("train", data, "-o", tmp_path, "--minutes", 0.5, "--quiet", "--rtpt=XY", *settings_of(**TINY))
    wait_for(lambda: re.match(rb"@XY_training_\d+%#\d+s", title(process.pid)), process)
    kill(process)
