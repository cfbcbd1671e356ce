"""The manual's examples, run as written."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from driving import cli

ROOT = Path(__file__).parents[1]


def test_the_readmes_commands(tmp_path, pgn_file):
    shutil.copy(pgn_file, tmp_path / "games.pgn")
    commands = re.findall(r"^deepcrazyhouse (.*)", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE)
    for command in commands:
        shortened = re.sub(r"--minutes \d+", "--minutes 0.01", command).replace("--games 100", "--games 2")
        small = ["--set=parallel_games=2", "--set=arena_games=2", "--set=anchor_games=2"] * command.startswith("rl")
        output = cli(*shlex.split(shortened, comments=True), *small, cwd=tmp_path).stdout
    assert len(commands) >= 3
    assert output


def test_the_python_example(tmp_path, pgn_file):
    shutil.copy(pgn_file, tmp_path / "games.pgn")
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)
    assert "Move.from_uci" in subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
