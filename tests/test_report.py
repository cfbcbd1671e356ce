"""Reports, as a parser and as a real browser read them."""

import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from DeepCrazyhouse.analysis.report.network_sections import calibration
from driving import STORED, convert, invoke

NAME = "<img src=x onerror=document.write(7*191)><script>document.write(7*191)</script> & $x^{$"
OF_A_MODEL = ["Value calibration", "float32 against int8", "By kind of position", "Sample boards", "Settings"]


class Reading(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text += text


@pytest.fixture(scope="module")
def pages(run, tmp_path_factory):
    """Of a dataset and of a run, with markup as a player's name."""
    folder = tmp_path_factory.mktemp("<b>")
    game = f'[Variant "Crazyhouse"]\n[White "{NAME}"]\n[WhiteElo "2100"]\n\n1. e4 d5 2. exd5 Qxd5 1-0\n\n'
    (folder / "<i>.pgn").write_text(game + game.replace("e4", "e5"))
    convert(folder / "<i>.pgn", folder / "data")
    return invoke("report", folder / "data"), invoke("report", run, "--data", folder / "data", "-o", folder / "r.html")


def check(page):
    reading = Reading(page)
    assert NAME in reading.text
    assert "1337" not in reading.text
    assert not reading.tags & {"script", "link", "b", "i"}
    assert reading.links
    assert all(link.startswith("data:image/svg+xml") for link in reading.links)
    return reading.text


def test_a_page_is_whole_and_names_stay_text(pages):
    texts = [check(Path(page["file"]).read_text("utf-8")) for page in pages]
    assert "illegal" in texts[0].partition("Skipped games")[2]
    assert pages[1]["sections"] == ["Curves", "Schedules", *OF_A_MODEL]
    assert "batch_size64" in texts[1]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_runs_nothing(pages, tmp_path):
    offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    browser = [
        "chromium",
        "--headless",
        *["--no-sandbox"] * (os.geteuid() == 0),
        f"--user-data-dir={tmp_path}",
        *offline,
    ]
    for page in pages:
        check(subprocess.check_output([*browser, "--dump-dom", Path(page["file"]).as_uri()], text=True, timeout=120))


def test_an_rl_run_and_a_run_whose_games_are_gone(tmp_path):
    sections = invoke("report", STORED / "rl", "-o", tmp_path / "a.html")["sections"]
    assert sections == ["Elo by generation", "Curves", "Schedules", *OF_A_MODEL]
    assert invoke("report", STORED / "run", "-o", tmp_path / "b.html")["sections"] == ["Curves", "Settings"]


def test_a_calibrated_value_lies_on_the_diagonal():
    rng = np.random.default_rng(0)
    values = rng.uniform(-1, 1, 50_000)
    predicted, actual, counts = calibration(values, np.where(rng.uniform(-1, 1, len(values)) < values, 1, -1))
    np.testing.assert_allclose(predicted, np.linspace(-0.9, 0.9, 10), atol=0.01)
    np.testing.assert_allclose(actual, predicted, atol=0.05)
    assert counts.sum() == len(values)
