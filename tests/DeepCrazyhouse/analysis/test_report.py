"""Reports, as a parser and as a real browser read them."""

import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from crazyengine import InputError
from DeepCrazyhouse.analysis.report.network_sections import value_calibration
from DeepCrazyhouse.analysis.report.page import Page
from DeepCrazyhouse.analysis.report.run_page import _add_generation_elo
from DeepCrazyhouse.rl.record import Generation, Match
from driving import STORED, convert, invoke

NAME = "<img src=x onerror=document.write(7*191)><script>document.write(7*191)</script> & $x^{$"
NETWORK_SECTIONS = ["Value calibration", "float32 against int8", "By kind of position", "Sample boards", "Settings"]


class ParsedPage(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags = set()
        self.links = []
        self.text = ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text += text


@pytest.fixture(scope="module")
def pages(run, tmp_path_factory):
    """The reports on a dataset and on a run, in which a player's name is markup."""
    folder = tmp_path_factory.mktemp("<b>")
    game = f'[Variant "Crazyhouse"]\n[White "{NAME}"]\n[WhiteElo "2100"]\n\n1. e4 d5 2. exd5 Qxd5 1-0\n\n'
    (folder / "<i>.pgn").write_text(game + game.replace("e4", "e5"))
    convert(folder / "<i>.pgn", folder / "data")
    of_dataset = invoke("report", folder / "data")
    of_run = invoke("report", run, "--data", folder / "data", "-o", folder / "r.html")
    return of_dataset, of_run


def check_page(page):
    parsed = ParsedPage(page)
    assert NAME in parsed.text
    assert "1337" not in parsed.text
    assert not parsed.tags & {"script", "link", "b", "i"}
    assert parsed.links
    assert all(link.startswith("data:image/svg+xml") for link in parsed.links)
    return parsed.text


def test_a_page_is_whole_and_names_stay_text(pages):
    texts = [check_page(Path(page["file"]).read_text("utf-8")) for page in pages]
    assert "illegal" in texts[0].partition("Skipped games")[2]
    assert pages[1]["sections"] == ["Curves", "Schedules", *NETWORK_SECTIONS]
    assert "batch_size64" in texts[1]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_runs_nothing(pages, tmp_path):
    offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    browser = ["chromium", "--headless", f"--user-data-dir={tmp_path}", *offline]
    if os.geteuid() == 0:
        browser.append("--no-sandbox")
    for page in pages:
        check_page(
            subprocess.check_output([*browser, "--dump-dom", Path(page["file"]).as_uri()], text=True, timeout=120)
        )


def test_an_rl_run_and_a_run_whose_games_are_gone(tmp_path):
    sections = invoke("report", STORED / "rl", "-o", tmp_path / "a.html")["sections"]
    assert sections == ["Elo by generation", "Curves", "Schedules", *NETWORK_SECTIONS]
    assert invoke("report", STORED / "run", "-o", tmp_path / "b.html")["sections"] == ["Curves", "Settings"]


def test_the_anchor_plot_has_the_longer_match_and_whole_generations():
    short = Match(opponent="0", games=64, wins=32, draws=0, losses=32, elo=0, elo_low=-80, elo_high=80)
    long = short.model_copy(update={"games": 256})
    figures = []
    page = Page("")
    page.plot = figures.append
    _add_generation_elo(page, [Generation(number=number, anchor=short, link=long) for number in (1, 2)])
    (axes,) = figures[0].axes
    assert axes.get_xlabel() == "generation (256 games each)"
    assert all(tick.is_integer() for tick in axes.get_xticks())


def test_a_folder_that_holds_a_dataset_is_told_so(tmp_path):
    shutil.copytree(STORED / "games", tmp_path / "data")
    with pytest.raises(InputError, match=r"holds one\. Name that: .*data"):
        invoke("report", tmp_path)


def test_a_runs_page_begins_with_its_strength(pages):
    of_dataset, of_run = pages
    assert of_dataset["strength"] is None
    assert of_run["strength"]["elo_high"] < -400
    after_title = Path(of_run["file"]).read_text("utf-8").split("</h1>")[1]
    assert after_title.lstrip().startswith(f"<p>At equal time it scores {of_run['strength']['elo']:+.0f} Elo")


def test_a_calibrated_value_lies_on_the_diagonal():
    rng = np.random.default_rng(0)
    values = rng.uniform(-1, 1, 50_000)
    results = np.where(rng.uniform(-1, 1, len(values)) < values, 1, -1)
    predicted, actual, counts = value_calibration(values, results)
    np.testing.assert_allclose(predicted, np.linspace(-0.9, 0.9, 10), atol=0.01)
    np.testing.assert_allclose(actual, predicted, atol=0.05)
    assert counts.sum() == len(values)
