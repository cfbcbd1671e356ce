"""The tree of moves, reviews and lessons, in a real Chromium."""

import re

import pytest
from playwright.sync_api import expect

from browsing import LYING_PHONE, UPRIGHT_PHONE, downloaded_game, enter, kept_games, load, sans, shown_move
from game_trees import movetext_of

pytestmark = pytest.mark.slow

SCHOLARS_MATE = '[White "Ann"]\n[Black "Bo"]\n\n1. e4 e5 2. Bc4 Nc6 3. Qh5 Nf6 4. Qxf7# 1-0'


def press(page, key, then_shown):
    page.keyboard.press(key)
    expect(shown_move(page)).to_have_text(then_shown)


def click_move(page, san):
    page.locator("#moves").get_by_text(san, exact=True).first.click()
    expect(shown_move(page)).to_have_text(san)


@pytest.fixture
def page(open_page, url):
    """The analysis, with the engine off."""
    page = open_page(url)
    page.click("#mode-analyse")
    page.uncheck("#thinks")
    return page


def test_lines_are_entered_kept_commented_promoted_and_deleted(page, folder):
    load(page, '[White "Ann"]\n\n1. e4 e5?! (1... c5 {Sicilian} 2. Nf3 (2. c3)) 2. Nf3 1-0')
    expect(sans(page)).to_have_text(["e4", "e5?!", "Nf3"])
    press(page, "ArrowRight", "e4")
    press(page, "ArrowRight", "e5?!")
    press(page, "ArrowDown", "c5")
    for move in ("f2f4", "d2d4"):
        click_move(page, "e5?!")
        enter(page, move)
        expect(shown_move(page)).to_have_text(move[2:])
    page.fill("#comment", "Mine {sic}")
    page.locator("#marks").get_by_text("!?").click()
    page.click("#promote")
    press(page, "End", "Nf3")
    enter(page, "b8c6")
    played = (
        "1. e4 e5 $6 ( 1... c5 { Sicilian } 2. Nf3 ( 2. c3 ) ) "
        "2. Nf3 ( 2. d4 $5 { Mine (sic) } ) ( 2. f4 ) ( 2. Nf3 Nc6 ) 1-0"
    )
    assert movetext_of(downloaded_game(page)) == played
    kept_games(page, folder)
    page.reload()
    click_move(page, "c3")
    page.click("#make-main")
    expect(sans(page)).to_have_text(["e4", "c5", "c3"])
    click_move(page, "e5?!")
    page.click("#delete-move")
    expect(page.locator("#question-text")).to_have_text("Delete 1… e5?! and the 5 moves after it?")
    page.click("#yes")
    expect(shown_move(page)).to_have_text("e4")
    game, analysis = kept_games(page, folder)
    assert (movetext_of(game), game.headers["White"]) == (played, "Ann")
    assert (movetext_of(analysis), analysis.headers["White"]) == ("1. e4 c5 { Sicilian } 2. c3 ( 2. Nf3 ) *", "?")


def test_text_stays_text_and_the_value_is_the_positions_own(page):
    markup = "<img src=x onerror=alert(1)>"
    load(page, SCHOLARS_MATE.replace("Ann", markup).replace("Nf6", f"Nf6 {{{markup}}}"))
    expect(page.locator("#moves .comment")).to_have_text(markup)
    expect(page.locator("#bottom .name")).to_have_text(markup)
    page.check("#thinks")
    expect(page.locator("#wdl")).to_have_text(re.compile(r"White \d+% Draw [1-9]\d*% Black \d+%"))
    expect(page.locator("#lines .share")).to_have_count(10)
    page.keyboard.press("End")
    expect(page.locator("#effort")).to_have_text("checkmate")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#score")).to_have_text("#1")
    expect(page.locator("#wdl")).to_have_text("White 100% Draw 0% Black 0%")
    page.uncheck("#thinks")
    page.keyboard.press("Home")
    expect(page.locator("#bar.unknown")).to_be_visible()
    page.click("#mode-games")
    expect(page.locator("#kept strong")).to_have_text(f"{markup} – Bo")


def test_a_large_files_list_outlives_a_reload_and_its_games_keep_their_lines(page):
    text = "".join(f'[White "W{number}"]\n\n1. e4 {{{"x " * 9000}}} e5 *\n\n' for number in range(1, 300))
    page.set_input_files("#file", {"name": "many.pgn", "mimeType": "text/plain", "buffer": text.encode()})
    expect(page.locator("#message")).to_have_text("Only the first 100 games were opened.")
    enter(page, "d2d4")
    expect(page.locator("#saved")).to_have_text("Saved")
    page.reload()
    page.select_option("#games", "2")
    expect(page.locator("#bottom .name")).to_have_text("W3")
    press(page, "ArrowRight", "e4")
    page.select_option("#games", "0")
    expect(page.locator("#moves .variation button")).to_have_text(["d4"])


def test_a_plain_fen_is_chess_until_a_variant_is_chosen(page):
    fen = "4k3/8/8/8/8/8/8/R3K3 w - - 0 1"
    load(page, fen)
    expect(page.locator("#fen")).to_have_text(fen)
    page.select_option("#open select", "crazyhouse")
    load(page, "1. e4 e5")
    expect(page.locator(".pocket")).to_have_count(2)
    page.fill("#open textarea", "8/8/8/8 w")
    page.get_by_text("Load", exact=True).click()
    expect(page.locator("#message")).to_contain_text("Bad FEN")
    expect(page.locator("#message")).to_be_in_viewport(ratio=1)


def test_a_review_and_a_lesson_that_accepts_any_good_move(page, folder):
    load(page, SCHOLARS_MATE)
    page.click("#review")
    expect(page.locator("#summary .accuracy")).to_have_text([re.compile(r"\d+% accuracy")] * 2)
    expect(page.locator("#moves .blunder")).to_have_text(["Nf6??"])
    expect(page.locator("#graph circle.blunder")).to_have_count(1)
    assert len(kept_games(page, folder)) == 1
    page.click("#mode-games")
    page.click("#kept .open")
    page.click("#flip")
    page.click("#learn")
    expect(page.locator("#feedback")).to_have_text("Blunder: 3… Nf6?? was played")
    expect(page.locator("#moves")).to_be_hidden()
    enter(page, "a7a6")
    expect(page.locator("#feedback")).to_have_text("You can do better than a6")
    for move in ("g7g6", "d8e7"):
        enter(page, move)
        expect(page.locator("#feedback")).to_have_text("Good move!")
        page.reload()
    page.click("#solution")
    expect(page.locator("#feedback")).to_contain_text("was best")
    page.click("#next-mistake")
    expect(page.locator("#feedback")).to_have_text("Those were all of Black's mistakes.")


@pytest.mark.parametrize("phone", [UPRIGHT_PHONE, LYING_PHONE], ids=["upright", "lying"])
def test_a_phone_shows_the_board_with_the_step_buttons_and_takes_touches(open_page, url, phone):
    def check_fit():
        assert page.evaluate("document.documentElement.scrollWidth") <= phone["viewport"]["width"]
        for name in ("board", "top", "bottom", "back", "forward"):
            expect(page.locator(f"#{name}")).to_be_in_viewport(ratio=0.99, timeout=5000)

    page = open_page(url, **phone)
    check_fit()
    load(page, "6k1/1P6/8/8/8/8/8/4K2R[n] w K - 0 1")
    for move in ("b7b8n", "N@c6", "e1h1"):
        enter(page, move, "tap")
    expect(sans(page)).to_have_text(["b8=N", "N@c6", "O-O"])
    check_fit()
