"""Whole games through real GUIs, with the set-ups of docs/getting-started.md. python-chess checks every move."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from crazyengine.jit.cache import cache_root
from crazyengine.rules.variants import VARIANTS
from dialogue import script
from driving import SUPPORT, read_games

pytestmark = pytest.mark.slow

ENGINE = "deepcrazyhouse-uci"
PATH = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path(), "/usr/games"])
XBOARD_REFEREES = ("chess", "crazyhouse", "3check")


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program, path=PATH)]
    return pytest.mark.skipif(bool(missing), reason=f"{missing} is not installed")


@pytest.fixture(scope="module", autouse=True)
def compiled():
    script(b"go nodes 1\n")


def on_screen(folder, *command):
    environment = os.environ | {"PATH": PATH, "HOME": str(folder), "NUMBA_CACHE_DIR": str(cache_root())}
    command = ["xvfb-run", "--auto-servernum", *command]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)


def xboard(folder, *options):
    quiet = ["-noGUI", "-xexit", "-popupExitMessage", "false", "-soundProgram", ""]
    return on_screen(folder, "xboard", *quiet, "-mg", "1", "-tc", "0:03", "-inc", "0.05", "-sgf", "game.pgn", *options)


def check_is_whole(pgn, variant):
    (game,) = read_games(pgn)
    assert not game.errors
    board = game.end().board()
    assert board.uci_variant == variant
    # uci2wb claims a mate in one with the winner's move. In antichess, the loser has yet to make the last capture.
    if variant == "antichess" and not board.is_game_over(claim_draw=True):
        board.push(next(iter(board.legal_moves)))
    assert board.result(claim_draw=True) == game.headers["Result"] != "*"


@needs("xvfb-run", "xboard", "uci2wb")
@pytest.mark.parametrize("variant", VARIANTS)
def test_xboard_through_uci2wb(variant, tmp_path):
    options = ["-variant", "normal" if variant == "chess" else variant, "-materialDraws", "false"]
    if variant not in XBOARD_REFEREES:
        options += ["-testLegality", "false", "-testClaims", "false"]
    xboard(tmp_path, *options, "-fcp", f"uci2wb {ENGINE}", "-scp", f"uci2wb {ENGINE}")
    check_is_whole((tmp_path / "game.pgn").read_text(), variant)


@needs("xvfb-run", "xboard", "polyglot")
def test_xboard_through_polyglot(tmp_path):
    xboard(tmp_path, "-fcp", ENGINE, "-fUCI", "-scp", ENGINE, "-sUCI")
    check_is_whole((tmp_path / "game.pgn").read_text(), "chess")


@needs("xvfb-run", "xboard", "uci2wb")
@pytest.mark.parametrize(
    ("model", "shown"), [("mistyped.onnx", "model-not-loaded"), ("bundled:atomic", "model-does-not-play-chess")]
)
def test_xboard_shows_why_the_engine_cannot_play(model, shown, tmp_path):
    done = xboard(tmp_path, "-fcp", f"uci2wb {ENGINE}", "-scp", f"uci2wb '{ENGINE} --model {model}'")
    assert shown in done.stdout + done.stderr
    assert "stalemate" not in (tmp_path / "game.pgn").read_text().lower()


@needs("xvfb-run", "pychess")
@pytest.mark.parametrize(("name", "variant"), [("normal", "chess"), ("crazyhouse", "crazyhouse")])
def test_pychess(name, variant, tmp_path):
    driver = SUPPORT / "pychess_game.py"
    done = on_screen(tmp_path, "/usr/bin/python3", driver, name, shutil.which(ENGINE, path=PATH))
    check_is_whole(done.stdout[done.stdout.index("[Event ") :], variant)
