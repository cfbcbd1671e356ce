"""The page in a real Chromium."""

import os
import random
import shutil

import chess
import chess.variant
import pytest
from playwright.sync_api import expect, sync_playwright

from dialogue import script
from driving import STORED, read_games
from serving import serving

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")]
expect.set_options(timeout=90_000)

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def browser():
    script(b"go nodes 1\n")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def url():
    with serving() as (url, _):
        yield url


@pytest.fixture
def open_page(browser):
    """Any error in a page's scripts fails the test."""
    errors = []
    contexts = []

    def open_page(url, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", errors.append)
        page.goto(url)
        expect(page.locator("#status")).to_have_text("Your move")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []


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
    return page.locator("#moves button")


def start_game(page, **choices):
    for name, value in choices.items():
        page.select_option(f"#new-game [name={name}]", value)
    with page.expect_response("**/api/position"):
        page.get_by_text("New game").click()


def load(page, text):
    page.click("#mode-analyse")
    page.fill("#open textarea", text)
    with page.expect_response("**/api/open*"):
        page.get_by_text("Load", exact=True).click()


def downloaded_game(page):
    with page.expect_download() as download:
        page.click("#download")
    (game,) = read_games(download.value.path().read_text("utf-8"))
    return game


def test_a_whole_game_of_crazyhouse_with_drops(open_page, url):
    page = open_page(url)
    start_game(page, level="600")
    board = chess.variant.CrazyhouseBoard()
    rng = random.Random(0)
    while not board.is_game_over() and not board.is_repetition():
        moves = list(board.legal_moves)
        liked = [move for move in moves if move.drop] or [move for move in moves if board.is_capture(move)] or moves
        board.push(rng.choice(liked))
        enter(page, board.peek().uci(), rng.choice(["click", "drag"]))
        if not board.is_game_over() and not board.is_repetition():
            board.push_san(sans(page).nth(len(board.move_stack)).inner_text())
    expect(page.locator("#status.over")).to_contain_text(board.result(claim_draw=True).replace("1/2", "½"))
    game = downloaded_game(page)
    assert (list(game.mainline_moves()), game.headers["Result"]) == (board.move_stack, board.result(claim_draw=True))


def test_promotion_drop_and_castling_by_touch_on_a_phone(open_page, url):
    page = open_page(url, **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    load(page, "6k1/1P6/8/8/8/8/8/4K2R[n] w K - 0 1")
    for move in ("b7b8n", "N@c6", "e1h1"):
        enter(page, move, "tap")
    expect(sans(page)).to_have_text(["b8=N", "N@c6", "O-O"])
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_keyboard_take_back_hint_flip_and_resign(open_page, url):
    page = open_page(url)
    place(page, "e2").focus()
    for key in ("Enter", "ArrowUp", "ArrowUp"):
        page.keyboard.press(key)
    expect(page.locator(".target")).to_have_count(2)
    page.keyboard.press("Enter")
    expect(sans(page)).to_have_count(2)
    page.fill("#type-move input", "nf3")
    page.keyboard.press("Enter")
    expect(sans(page)).to_have_count(4)
    page.click("#take-back")
    expect(sans(page)).to_have_count(2)
    page.click("#hint")
    expect(page.locator("#arrows > *")).to_have_count(1)
    page.keyboard.press("f")
    expect(page.locator(".square").first).to_have_attribute("data-place", "h1")
    page.click("#resign")
    expect(page.locator("#status")).to_have_text("You lose: resignation (0-1)")


def test_the_engine_opens_and_a_flag_falls(open_page, url):
    page = open_page(url)
    page.check("[name=chess960]")
    start_game(page, variant="3check", color="black", clock="1+0")
    expect(page.locator("#bottom")).to_contain_text("0 of 3 checks")
    enter(page, "a7a6")
    expect(page.locator("#clock-black.running")).to_be_visible()
    page.evaluate("const now = Date.now; Date.now = () => now() + 61000")
    expect(page.locator("#status")).to_have_text("You lose: out of time (1-0)")


def test_a_game_outlives_a_reload_and_the_server_and_two_tabs_are_two_games(open_page):
    with serving() as (url, _):
        page = open_page(url)
        enter(page, "d2d4")
        expect(sans(page)).to_have_count(2)
        page.reload()
        expect(sans(page)).to_have_count(2)
        second = page.context.new_page()
        second.goto(url)
        expect(second.locator("#status")).to_have_text("Your move")
        expect(sans(second)).to_have_count(0)
    enter(page, "a2a3")
    expect(page.locator("#message")).to_contain_text("The server does not answer")
    with serving(port=url.rstrip("/").rpartition(":")[2]):
        expect(sans(page)).to_have_count(4)
        expect(page.locator("#message")).to_be_hidden()


def test_analysis_of_a_pgn_whose_text_stays_text(open_page, url):
    page = open_page(url)
    markup = "<img src=x onerror=alert(1)>"
    load(page, f'[White "{markup}"]\n\n1. e4 e5 2. Bc4 Nc6 3. Qh5 Nf6 {{{markup}}} 4. Qxf7# 1-0')
    expect(page.locator("#effort")).to_have_text("checkmate")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#score")).to_have_text("#1")
    expect(page.locator("#comment")).to_have_text(markup)
    expect(page.locator("#bottom .name")).to_have_text(markup)
    page.keyboard.press("ArrowLeft")
    enter(page, "g7g6", "drag")
    expect(page.locator("#moves .tried")).to_have_text(["g6"])
    expect(page.locator("#lines .share")).to_have_count(10)
    assert [node.san() for node in list(downloaded_game(page).mainline())[4].variations] == ["Nf6", "g6"]

    load(page, "8/8/8/8 w")
    expect(page.locator("#message")).to_contain_text("Bad FEN")
    page.reload()
    page.click("#leave-branch")
    expect(sans(page)).to_have_count(7)


def test_a_plain_fen_opens_as_chess_beside_a_game_of_crazyhouse(open_page, url):
    page = open_page(url)
    load(page, "4k3/8/8/8/8/8/8/R3K3 w - - 0 1")
    expect(page.locator("#fen")).to_have_text("4k3/8/8/8/8/8/8/R3K3 w - - 0 1")


def test_a_runs_generation_is_chosen_beside_its_curve(open_page):
    with serving(next(STORED.rglob("rl.json")).parent) as (url, _):
        page = open_page(url)
        page.locator("#curve circle").last.click()
        expect(page.locator("#top .name")).to_contain_text("generation")
        enter(page, "e2e4")
        expect(sans(page)).to_have_count(2)


def test_the_page_plays_while_the_engine_compiles(open_page, tmp_path):
    with serving(env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}) as (url, _):
        page = open_page(url)
        enter(page, "e2e4")
        expect(sans(page)).to_have_count(2)
        expect(page.locator("#message")).to_contain_text("first start")
