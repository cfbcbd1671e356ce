"""Progress in the process's title, as `ps` shows it."""

import os
import re

import pytest

from DeepCrazyhouse.progress import process_title, progress_bar
from driving import TINY, settings_of, start, wait_for
from processes import kill, title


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
