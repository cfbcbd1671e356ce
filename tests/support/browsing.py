"""Driving the page in a real Chromium."""

import shutil

import chess
from playwright.sync_api import expect

from driving import read_games

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
UPRIGHT_PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
LYING_PHONE = UPRIGHT_PHONE | {"viewport": {"width": 720, "height": 390}}

expect.set_options(timeout=90_000)  # The first search may have to be compiled.


def place(page, name):
    return page.locator(f'[data-place="{name}"]')


def enter(page, uci, how="click"):
    origin = place(page, uci[:2])
    expect(page.locator(f'.movable[data-place="{uci[:2]}"]')).to_be_visible()
    if how == "drag":
        origin.drag_to(place(page, uci[2:4]))
    else:
        getattr(origin, how)()
        getattr(place(page, uci[2:4]), how)()
    if len(uci) == 5:
        page.locator("#promotion").get_by_label(chess.piece_name(chess.PIECE_SYMBOLS.index(uci[4]))).click()


def sans(page):
    """Return the moves of the main line."""
    return page.locator("#moves .row button")


def shown_move(page):
    return page.locator("#moves [aria-current]")


def start_game(page, **choices):
    for name, value in choices.items():
        page.select_option(f"#new-game [name={name}]", value)
    with page.expect_response("**/api/position"):
        page.get_by_text("New game").click()


def script_engine(page, moves):
    """Let the engine answer with the first of these moves of chess that it can play."""

    def answer(route):
        board = chess.Board()
        for uci in route.request.post_data_json["line"]["moves"]:
            board.push_uci(uci)
        move = next(move for move in map(chess.Move.from_uci, moves.split()) if board.is_legal(move))
        route.fulfill(json={"uci": move.uci(), "san": board.san(move), "generation": None, "is_compiling": False})

    page.route("**/api/move", answer)


def load(page, text):
    page.click("#mode-analyse")
    page.fill("#open textarea", text)
    page.get_by_text("Load", exact=True).click()
    expect(page.locator("#open textarea")).to_have_value("")


def downloaded_game(page):
    with page.expect_download() as download:
        page.click("#download")
    (game,) = read_games(download.value.path().read_text("utf-8"))
    assert not game.errors
    return game


def kept_games(page, folder):
    """Return the games on disk once the page has saved them, the oldest first."""
    expect(page.locator("#saved")).to_have_text("Saved")
    files = sorted(folder.glob("*.pgn"), key=lambda file: file.stat().st_mtime_ns)
    return [game for file in files for game in read_games(file.read_text("utf-8"))]
