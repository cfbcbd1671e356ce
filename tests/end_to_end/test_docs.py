"""The manual's examples, run as written."""

import re
import shlex
import shutil
import subprocess
import sys

import nbclient
import nbformat
import pytest

import DeepCrazyhouse
from DeepCrazyhouse.cli.main import commands
from driving import ROOT, cli, invoke, stored_games


def readme_commands():
    """The arguments of each `deepcrazyhouse` command in the README."""
    lines = re.findall(r"^deepcrazyhouse (.*)", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE)
    assert len(lines) >= 3
    return [shlex.split(line, comments=True) for line in lines]


def test_the_readmes_commands_parse():
    for name, *arguments in readme_commands():
        commands.commands[name].make_context(name, arguments)


@pytest.mark.slow
def test_the_readmes_commands_run(tmp_path, pgn_file):
    shutil.copy(pgn_file, tmp_path / "games.pgn")
    for words in readme_commands():
        if words[0] == "play":  # It runs until it is stopped, and has tests of its own.
            continue
        # Of two equal flags, the later one counts.
        if "--minutes" in words:
            words.append("--minutes=0.01")
        if "--games" in words:
            words.append("--games=2")
        assert cli(*words, cwd=tmp_path).stdout


def anchors(page):
    """The anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    link_count = 0
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)(.*?)(?:#(.*?))?\)", page.read_text("utf-8")):
            link_count += 1
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, name, anchor)
    assert link_count > 50


@pytest.mark.slow
def test_the_python_example(tmp_path, pgn_file):
    shutil.copy(pgn_file, tmp_path / "games.pgn")
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)
    assert "Move.from_uci" in subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)


@pytest.mark.slow
def test_the_engines_example():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/playing.md").read_text("utf-8"), re.DOTALL)
    assert len(subprocess.check_output([sys.executable, "-c", code]).splitlines()) == 4


@pytest.mark.slow
def test_the_notebook(tmp_path):
    notebook = nbformat.read(ROOT / "notebooks/training.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    source = "\n".join(cell.source for cell in cells)
    assert set(re.findall(r"\bdc\.(\w+)", source)) <= set(DeepCrazyhouse.__all__)
    assert not re.search(r"DeepCrazyhouse\.|crazyengine", source)
    cells[0].source = re.sub(r"STEPS = \d+", "STEPS = 4", cells[0].source)
    cells[0].source = re.sub(r"MINUTES = \d+", "MINUTES = 0.01", cells[0].source)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    shown = [output.get("data", {}) for cell in cells for output in cell.outputs]
    assert sum("image/png" in output for output in shown) == 3
    assert any('class="arrow"' in output.get("image/svg+xml", "") for output in shown)
    widgets = [output for output in shown if "application/vnd.jupyter.widget-view+json" in output]
    assert any("training" in widget["text/plain"] for widget in widgets)
    assert list(tmp_path.rglob("net-int8.onnx"))
    assert "against bundled:crazyhouse" in "".join(output.get("text", "") for output in cells[-1].outputs)


@pytest.mark.slow
def test_monthly_dumps_are_split_by_month_and_move_along(tmp_path):
    def months_in(split):
        return sorted(game.headers["Round"] for game in stored_games(tmp_path / "data", split))

    def add(*months):
        for month in months:
            file = "abcd"[month - 1]
            (tmp_path / f"lichess_db_standard_rated_2020-0{month}.pgn").write_text(
                f'[Round "{month}"]\n1. {file}4 1-0\n'
            )
        cli(tmp_path, "-o", tmp_path / "data", command=[sys.executable, ROOT / "scripts/convert_lichess_months.py"])
        splits = invoke("info", tmp_path / "data")["splits"]
        return {split: months_in(split) for split in splits}

    assert add(1, 2, 3) == {"train": ["1"], "val": ["2"], "test": ["3"]}
    assert add(4) == {"train": ["1", "2"], "val": ["3"], "test": ["4"]}
