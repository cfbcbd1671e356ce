"""The pool of child processes, with real processes that are really killed."""

import logging
import os
import signal
import subprocess
import sys
import time

import pytest

from crazyengine.errors import WorkFailedError, check_format
from DeepCrazyhouse import InputError
from DeepCrazyhouse.process_pool import ProcessDiedError, ProcessPool
from DeepCrazyhouse.progress import log
from processes import descendants, is_running, kill

BUSY_PARENT = """
import time
from DeepCrazyhouse.process_pool import ProcessPool
with ProcessPool("test", workers=2) as pool:
    for _ in pool.map(time.sleep, [[0], [600], [600], [600], [600]]):
        print("busy", flush=True)
"""


def test_an_error_reaches_the_caller_and_the_child_lives_on():
    with ProcessPool("test") as pool:
        pool.start()
        child = pool.call(os.getpid)
        with pytest.raises(InputError, match="format version 2"):
            pool.call(check_format, "file", 2, 1)
        assert pool.call(os.getpid) == child != os.getpid()
    assert not is_running(child)


def test_a_dead_child_is_reported_and_replaced(capfd):
    with ProcessPool("test") as pool:
        os.kill(pool.call(os.getpid), signal.SIGKILL)
        with pytest.raises(ProcessDiedError, match=r"The test process died \(exit code -9\)"):
            pool.call(time.sleep, 600)
        with pytest.raises(WorkFailedError, match=r"exit code 1\)"):
            pool.call(divmod, 1, 0)
        assert "ZeroDivisionError" in capfd.readouterr().err
        assert pool.call(divmod, 7, 2) == (3, 1)


def test_map_keeps_the_order_and_tries_a_failed_call_once_more(tmp_path):
    die_once = f"import os\nif not os.path.exists({str(tmp_path / 'died')!r}):\n"
    die_once += f"    os.mkdir({str(tmp_path / 'died')!r})\n    os._exit(3)"
    with ProcessPool("test", workers=2) as pool:
        assert list(pool.map(eval, [["1"], [f"exec({die_once!r})"], ["3"]])) == [1, None, 3]
        assert (tmp_path / "died").exists()
        with pytest.raises(ProcessDiedError, match="exit code 3"):
            list(pool.map(eval, [["1"], ["__import__('os')._exit(3)"]]))


def test_a_child_logs_as_the_command_does(capfd, monkeypatch, caplog):
    from DeepCrazyhouse.cli.wrapping import WrappingFormatter

    handler = logging.StreamHandler()
    handler.setFormatter(WrappingFormatter())
    monkeypatch.setattr(log, "handlers", [handler])
    with ProcessPool("test") as pool:
        with caplog.at_level(logging.WARNING, log.name):
            pool.call(log.info, "hidden")
        with caplog.at_level(logging.INFO, log.name):
            pool.call(log.info, " ".join(["word"] * 20))
    assert [len(line.split()) for line in capfd.readouterr().err.splitlines()] == [16, 4]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_no_child_outlives_its_parent(stop):
    parent = subprocess.Popen([sys.executable, "-c", BUSY_PARENT], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert parent.stdout.readline() == b"busy\n"
    assert len(descendants(parent.pid)) >= 2
    assert kill(parent, stop) == -stop
