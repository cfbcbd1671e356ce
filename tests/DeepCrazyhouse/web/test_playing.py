"""Games against the engine, in a real Chromium."""

import json
import os
import random
import re

import chess.variant
import pytest
from playwright.sync_api import expect

from browsing import downloaded_game, enter, kept_games, place, sans, script_engine, shown_move, start_game
from driving import STORED
from game_trees import movetext_of
from serving import serving

slow = pytest.mark.slow
BLACKS_MOVES = "e7e5 b8c6 g8f6 a7a6 h7h6"


def play(page, *moves):
    for move in moves:
        count = sans(page).count()
        enter(page, move)
        expect(sans(page)).to_have_count(count + 2)


def pass_time(page, seconds):
    page.evaluate("seconds => { const now = Date.now; Date.now = () => now() + 1000 * seconds; }", seconds)


def play_to_the_end(page, board, choose, ways):
    rng = random.Random(0)
    while not board.is_game_over() and not board.is_repetition():
        board.push(choose(board))
        enter(page, board.peek().uci(), rng.choice(ways))
        if not board.is_game_over() and not board.is_repetition():
            board.push_san(sans(page).nth(len(board.move_stack)).inner_text())
    expect(page.locator("#status.over")).to_contain_text(board.result(claim_draw=True).replace("1/2", "½"))


def test_a_short_whole_game_is_kept_and_opens_in_another_browser(open_page, url, folder):
    page = open_page(url)
    start_game(page, variant="3check", level="1500")
    board = chess.variant.ThreeCheckBoard()

    def most_reckless(board):
        """Walk the king up the board."""
        return max(
            board.legal_moves,
            key=lambda move: (move.from_square == board.king(True), move.uci() == "e2e3", move.to_square),
        )

    play_to_the_end(page, board, most_reckless, ["click"])
    (game,) = kept_games(page, folder)
    assert (list(game.mainline_moves()), game.headers["Result"]) == (board.move_stack, board.result(claim_draw=True))
    other = open_page(url)
    other.click("#mode-games")
    other.click("#kept .open")
    expect(sans(other)).to_have_count(len(board.move_stack))


@slow
def test_a_whole_game_of_crazyhouse_with_drops(open_page, url):
    page = open_page(url)
    start_game(page, level="600")
    board = chess.variant.CrazyhouseBoard()
    rng = random.Random(0)

    def drop_or_capture(board):
        moves = list(board.legal_moves)
        return rng.choice([move for move in moves if move.drop] or list(filter(board.is_capture, moves)) or moves)

    play_to_the_end(page, board, drop_or_capture, ["click", "drag"])
    game = downloaded_game(page)
    assert (list(game.mainline_moves()), game.headers["Result"]) == (board.move_stack, board.result(claim_draw=True))


@slow
def test_keyboard_take_back_hint_flip_and_resign(open_page, url, folder):
    page = open_page(url)
    script_engine(page, BLACKS_MOVES)
    start_game(page, variant="chess")
    play(page, "e2e4")
    page.keyboard.press("Space")
    place(page, "d2").focus()
    for key in ("Enter", "ArrowUp", "ArrowUp"):
        page.keyboard.press(key)
    expect(page.locator(".target")).to_have_count(2)
    page.keyboard.press("Enter")
    expect(sans(page)).to_have_count(4)
    page.click("#take-back")
    expect(sans(page)).to_have_count(2)
    page.fill("#type-move input", "nf3")
    page.keyboard.press("Enter")
    expect(sans(page)).to_have_count(4)
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#status")).to_have_text("This is an earlier position")
    page.click("#hint")
    expect(page.locator("#arrows > *")).to_have_count(1)
    page.keyboard.press("f")
    expect(page.locator(".square").first).to_have_attribute("data-place", "h1")
    page.click("#resign")
    page.get_by_text("Cancel").click()
    expect(page.locator("#status")).to_have_text("Your move")
    page.click("#resign")
    page.click("#yes")
    expect(page.locator("#status.lost")).to_have_text("You lose: resignation (0-1)")
    page.click("#take-back")
    resigned, going_on = kept_games(page, folder)
    assert movetext_of(resigned) == "1. e4 e5 2. Nf3 ( 2. d4 Nc6 ) 2... Nc6 0-1"
    assert (resigned.headers["Termination"], going_on.headers["Result"], going_on.end().ply()) == (
        "resignation",
        "*",
        2,
    )


@slow
def test_a_take_back_restores_the_clocks_also_after_a_fallen_flag(open_page, url):
    page = open_page(url)
    script_engine(page, BLACKS_MOVES)
    start_game(page, variant="chess", clock="15+10")
    play(page, "e2e4")
    for _ in range(3):
        play(page, "g1f3")
        expect(page.locator("#clock-black")).to_have_text(re.compile("15:(10|0)"))
        page.click("#take-back")
        expect(page.locator("#clock-black")).to_have_text("15:00")
    play(page, "g1f3")
    pass_time(page, 1000)
    expect(page.locator("#status")).to_have_text("You lose: out of time (0-1)")
    expect(page.locator("#clock-white")).to_have_text("0:00.0")
    headers = downloaded_game(page).headers
    assert (headers["TimeControl"], headers["Termination"]) == ("900+10", "time forfeit")
    page.click("#take-back")
    expect(page.locator("#clock-white.running")).to_have_text(re.compile("14:5"))


@slow
def test_a_failed_move_stops_the_clocks_and_analysing_costs_no_increment(open_page, url):
    page = open_page(url)
    page.check("[name=chess960]")
    start_game(page, variant="3check", color="black", clock="3+2")
    expect(page.locator("#bottom")).to_contain_text("3 checks to win")
    expect(sans(page)).to_have_count(1)
    page.route("**/api/move", lambda route: route.fulfill(status=500), times=1)
    enter(page, "a7a6")
    expect(page.locator("#status")).to_contain_text("paused")
    pass_time(page, 1000)
    held = []
    page.route("**/api/move", lambda route: held.append(route), times=1)
    page.click("#retry")
    expect(page.locator("#clock-white.running")).to_be_visible()
    page.click("#mode-analyse")
    page.uncheck("#thinks")
    held[0].fulfill(json={"uci": "h2h3", "san": "h3", "generation": None, "is_compiling": False})
    held_seconds = held[0].request.post_data_json["clock"]
    expect(sans(page)).to_have_count(3)
    assert held_seconds == pytest.approx(180, abs=1) and downloaded_game(page).end().clock() > 170
    page.reload()
    page.click("#mode-play")
    form = page.locator("#new-game")
    assert [form.locator(f"[name={name}]").input_value() for name in ("color", "clock")] == ["black", "3+2"]
    expect(form.locator("[name=chess960]")).to_be_checked()


@slow
def test_a_game_outlives_a_reload_the_server_and_its_port_and_two_tabs_keep_both(open_page, tmp_path):
    with serving(games=tmp_path) as (url, _):
        page = open_page(url)
        play(page, "d2d4")
        kept_games(page, tmp_path)
        page.reload()
        expect(sans(page)).to_have_count(2)
    enter(page, "a2a3")
    expect(page.locator("#message")).to_contain_text("The server does not answer")
    with serving(port=url.rstrip("/").rpartition(":")[2], games=tmp_path), serving(games=tmp_path) as (other_url, _):
        expect(sans(page)).to_have_count(4)
        expect(page.locator("#message")).to_be_hidden()
        assert len(kept_games(page, tmp_path)) == 1
        other = open_page(other_url)
        other.click("#mode-games")
        other.get_by_text("Continue").click()
        expect(sans(other)).to_have_count(4)
        for tab, move in ((page, "c1d2"), (other, "b1d2")):
            play(tab, move)
            games = kept_games(tab, tmp_path)
        assert [list(game.mainline_moves())[4].uci() for game in games] == ["c1d2", "b1d2"]
        other.click("#mode-games")
        other.locator("#kept .delete").first.click()
        other.click("#yes")
        expect(other.locator("#kept li")).to_have_count(1)


@slow
def test_a_game_that_cannot_be_saved_is_not_left_without_a_question(open_page, url):
    page = open_page(url)
    page.route("**/api/save", lambda route: route.fulfill(status=400, json={"error": "No space left on device"}))
    play(page, "e2e4")
    expect(page.locator("#saved")).to_have_text("Not saved")
    page.get_by_text("New game").click()
    page.get_by_text("Cancel").click()
    expect(sans(page)).to_have_count(2)


@slow
def test_a_game_names_the_generation_that_played_and_polling_outlives_a_refusal(open_page):
    with serving(next(STORED.rglob("rl.json")).parent) as (url, _):
        page = open_page(url)
        page.locator("#curve circle").last.click()
        chosen = page.locator("#generation").input_value()
        play(page, "e2e4")
        page.select_option("#generation", "0")
        page.keyboard.press("ArrowLeft")
        expect(shown_move(page)).to_have_text("e4")
        assert downloaded_game(page).headers["Black"].endswith(f"generation {chosen}") and chosen != "0"

        setup = page.request.post(f"{url}api/setup", data="{}").json()
        setup["generations"][0]["is_kept"] = False
        answers = iter([{"error": "rl.json is damaged"}, setup])
        page.route("**/api/setup", lambda route: route.fulfill(body=json.dumps(next(answers))), times=2)
        expect(page.locator("#message")).to_contain_text("Generation 0 is no longer kept")


@slow
def test_the_page_plays_while_the_engine_compiles(open_page, tmp_path):
    with serving(env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}) as (url, _):
        page = open_page(url)
        play(page, "e2e4")
        expect(page.locator("#message")).to_contain_text("first start")
