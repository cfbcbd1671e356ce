"""`OwnBook` and `BookFile`."""

import chess
import pytest
from chess.engine import Limit

from crazyengine import Engine, InputError
from polyglot_books import polyglot

LINE = "h4 a5 Nh3 Ra6 g3 Rb6 Bg2 Rc6 O-O"


@pytest.fixture
def book(tmp_path):
    path = tmp_path / "book.bin"
    path.write_bytes(polyglot([LINE, "a3"]))
    return path


def test_it_follows_the_book_by_its_weights_and_then_searches(book):
    board = chess.Board()
    with Engine() as engine:
        engine.configure({"OwnBook": True, "BookFile": str(book), "Seed": 1})
        for san in LINE.split():
            move = engine.play(board, Limit(time=60)).move
            assert move == board.push_san(san)
        assert engine.play(board, Limit(nodes=300)).info["nodes"] == 300


def test_the_book_serves_only_play_and_only_when_it_is_on(book):
    board = chess.Board()
    book_moves = [board.parse_san("h4"), board.parse_san("a3")]
    limit = Limit(nodes=200)
    with Engine() as engine:
        engine.configure({"BookFile": str(book)})
        assert engine.play(board, limit).move not in book_moves
        engine.configure({"OwnBook": True})
        assert engine.analyse(board, limit)["pv"][0] not in book_moves
        assert engine.play(board, limit, root_moves=[board.parse_san("e4"), book_moves[1]]).move == book_moves[1]


def test_a_bad_book_is_refused_at_once_and_costs_no_game(book):
    notices = []
    with Engine(notify=notices.append) as engine:
        engine.configure({"OwnBook": True, "BookFile": str(book)})
        book.write_text("1. e4 e5")
        assert engine.play(chess.Board(), Limit(nodes=5)).move and "polyglot" in notices[-1]
        for path, cause in (
            (book, "polyglot"),
            (book.parent, "does not exist"),
            ("~nobody-at-all/a.bin", "cannot be used"),
        ):
            with pytest.raises(InputError, match=cause):
                engine.configure({"BookFile": str(path)})
