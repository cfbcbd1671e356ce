"""What the page is told of a position, and the moves that are typed."""

import random

import chess
import pytest

from crazyengine import InputError
from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.web.positions import GameLine, typed_move, view_of
from driving import ROOT
from random_games import KINDS, random_game


@pytest.mark.parametrize("kind", KINDS)
def test_each_move_can_be_typed_as_san_and_as_coordinates(kind):
    board = random_game(kind, 2, plies=30)
    for move in board.legal_moves:
        assert {typed_move(board, text) for text in (board.san(move), board.lan(move), move.uci())} == {move}


def test_a_small_b_is_never_a_bishop_that_moves():
    board = GameLine(variant="crazyhouse", fen="4k3/8/8/1p6/1P6/8/4P2N/R3KB2[PB] w Q - 0 1").board()
    typed = {"p@e4": "P@e4", "b@c3": "B@c3", "e2-e4": "e2e4", "nf3": "h2f3", "0-0-0": "e1c1", "Bg2": "f1g2"}
    assert {text: typed_move(board, text).uci() for text in typed} == typed
    board.push_uci("e2e4")
    board.push_uci("e8e7")
    assert typed_move(board, "Bxb5").uci() == "f1b5"
    for text in ("bxb5", "bg2", "exe5", "--", "", "0000"):
        with pytest.raises(InputError, match="cannot be played"):
            typed_move(board, text)


def test_an_explosion_is_shown_and_a_plain_capture_is_none():
    moves = ["g1f3", "a7a6", "f3e5", "a6a5", "e5d7"]
    assert view_of(GameLine(variant="atomic", moves=moves).board())["blast"] == ["d7", "c8", "d8", "e8"]
    assert view_of(GameLine(variant="chess", moves=moves).board())["blast"] == []


def test_chess960_castles_onto_the_rook_or_onto_a_square_that_no_plain_move_reaches():
    view = view_of(GameLine(variant="chess", chess960=True, fen="4k3/8/8/8/8/8/8/RK5R w HA - 0 1").board())
    targets = {move["san"]: move["targets"] for move in view["legal"]}
    assert (targets["O-O"], targets["O-O-O"]) == (["h1", "g1"], ["a1"])
    assert "onto its rook" in view["advice"]


def test_a_long_game_is_no_draw_by_its_length():
    rng = random.Random(0)
    board = chess.Board()
    while board.ply() < 610:
        board.push(rng.choice([move for move in board.legal_moves if not board.is_capture(move)]))
        if board.is_check():
            board.pop()
    board.halfmove_clock = 0
    assert view_of(board)["result"] == "*"


def test_the_scripts_know_no_variant_by_name():
    scripts = "".join(file.read_text("utf-8") for file in (ROOT / "DeepCrazyhouse/web/static").glob("*.js"))
    assert [name for name in VARIANTS if f'"{name}"' in scripts or f"{name}:" in scripts] == []
