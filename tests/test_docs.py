"""The manual's examples, run as written."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

import DeepCrazyhouse
from driving import cli, invoke, stored_games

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


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [
        (page, *link)
        for page in pages
        for link in re.findall(r"\]\((?!http)(.*?)(?:#(.*?))?\)", page.read_text("utf-8"))
    ]
    assert len(links) > 50
    for page, name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), (page.name, name)
        assert not anchor or anchor in anchors(target), (page.name, name, anchor)


@pytest.mark.slow
def test_the_python_example(tmp_path, pgn_file):
    shutil.copy(pgn_file, tmp_path / "games.pgn")
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/getting-started.md").read_text("utf-8"), re.DOTALL)
    assert "Move.from_uci" in subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)


@pytest.mark.slow
def test_the_notebook(tmp_path):
    notebook = nbformat.read(ROOT / "notebooks/training.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    source = "\n".join(cell.source for cell in cells)
    assert set(re.findall(r"\bdc\.(\w+)", source)) <= set(DeepCrazyhouse.__all__)
    assert not re.search(r"DeepCrazyhouse\.|crazyengine", source)
    cells[0].source = re.sub(r"STEPS = \d+", "STEPS = 4", cells[0].source)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    shown = [output.get("data", {}) for cell in cells for output in cell.outputs]
    assert sum("image/png" in output for output in shown) == 3
    assert any('class="arrow"' in output.get("image/svg+xml", "") for output in shown)
    assert any("training" in o["text/plain"] for o in shown if "application/vnd.jupyter.widget-view+json" in o)
    assert list(tmp_path.rglob("net-int8.onnx"))


@pytest.mark.slow
def test_monthly_dumps_are_split_by_month_and_move_along(tmp_path):
    def add(*months):
        for month in months:
            (tmp_path / f"lichess_db_standard_rated_2020-0{month}.pgn").write_text(f'[Round "{month}"]\n1. e4 1-0\n')
        cli(tmp_path, "-o", tmp_path / "data", command=[sys.executable, ROOT / "scripts/convert_lichess_months.py"])
        splits = invoke("info", tmp_path / "data")["splits"]
        return {split: sorted(g.headers["Round"] for g in stored_games(tmp_path / "data", split)) for split in splits}

    assert add(1, 2, 3) == {"train": ["1"], "val": ["2"], "test": ["3"]}
    assert add(4) == {"train": ["1", "2"], "val": ["3"], "test": ["4"]}
