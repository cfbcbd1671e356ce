"""`SyzygyPath`, with Ronald de Man's tables of three and four pieces."""

import os
import random
import shutil

import chess.syzygy
import pytest
from chess.engine import Cp, Limit, Wdl
from chess.variant import KingOfTheHillBoard

from crazyengine import Engine, InputError
from driving import invoke, read_games

LIMIT = Limit(nodes=30)
QUEEN_AGAINST_ROOK = "8/8/3k4/3r4/8/8/8/KQ6 w - - {} 90"


@pytest.fixture
def engine(corpus):
    with Engine() as engine:
        engine.configure({"SyzygyPath": str(corpus / "syzygy")})
        yield engine


@pytest.mark.parametrize("fen", [QUEEN_AGAINST_ROOK.format(0), "8/8/8/4k3/8/8/8/1N2K1B1 w - - 0 1"])
def test_hard_endings_are_won_against_the_best_defence(engine, fen):
    board = chess.Board(fen)
    while not board.is_game_over() and not board.is_fifty_moves():
        board.push(engine.play(board, LIMIT).move)
    assert board.result() == "1-0"


def test_every_move_holds_the_result_that_is_shown(engine, corpus):
    rng = random.Random(0)
    results = []
    with chess.syzygy.open_tablebase(str(corpus / "syzygy")) as tables:
        while len(results) < 60:
            board = chess.Board(None)
            for square, symbol in zip(
                rng.sample(chess.SQUARES, 4), ["K", "k", *rng.choices("PPRBppnq", k=2)], strict=True
            ):
                board.set_piece_at(square, chess.Piece.from_symbol(symbol))
            if not board.is_valid() or board.is_game_over():
                continue
            result = tables.probe_wdl(board) // 2
            info = engine.analyse(board, LIMIT)
            assert info["wdl"].relative == Wdl(*(1000 * (result == each) for each in (1, 0, -1)))
            assert info["q"] == result
            board.push(info["pv"][0])
            assert tables.probe_wdl(board) == -2 * result
            results.append(result)
    assert set(results) == {1, 0, -1}


def test_the_fifty_move_rule_counts(engine, corpus):
    with chess.syzygy.open_tablebase(str(corpus / "syzygy")) as tables:
        plies = tables.probe_dtz(chess.Board(QUEEN_AGAINST_ROOK.format(0)))
    scores = [engine.analyse(chess.Board(QUEEN_AGAINST_ROOK.format(100 - plies + late)), LIMIT) for late in (0, 1)]
    assert [info["score"].white() for info in scores] == [Cp(20_000), Cp(0)]


def test_the_winner_avoids_a_repetition_that_the_loser_could_claim(engine):
    board = chess.Board("8/8/4k3/8/8/8/8/R2K4 w - - 0 1")
    for move in ("Ra5", "Kf6", "Rb5", "Ke6", "Ra5", "Kf6", "Ra1", "Ke6"):
        board.push_san(move)
    repeating = board.parse_san("Ra5")
    assert engine.analyse(board, LIMIT, root_moves=[repeating])["score"].white() == Cp(0)
    info = engine.analyse(board, LIMIT)
    assert info["q"] == 1 and info["pv"][0] != repeating


def test_a_mate_that_is_not_found_costs_no_win(engine):
    board = chess.Board(QUEEN_AGAINST_ROOK.format(0))
    assert engine.analyse(board, Limit(mate=2, nodes=30))["score"].white() == Cp(20_000)


def test_what_the_tables_do_not_cover_is_searched(engine):
    fen = "8/8/k7/8/8/8/8/R3K3 b {} - 0 1"
    assert "tbhits" in engine.analyse(chess.Board(fen.format("-")), LIMIT)
    for board in (chess.Board(fen.format("Q")), KingOfTheHillBoard(fen.format("-")), chess.Board()):
        assert "tbhits" not in engine.analyse(board, LIMIT)
    engine.configure({"UCI_LimitStrength": True})
    assert "tbhits" not in engine.play(chess.Board(fen.format("-")), LIMIT).info


def test_several_folders_and_tables_without_distances(corpus, tmp_path):
    for folder, table in (("a", "KRvK.rtbw"), ("b", "KQvK.rtbw")):
        (tmp_path / folder).mkdir()
        shutil.copy(corpus / "syzygy" / table, tmp_path / folder)
    with Engine() as engine:
        engine.configure({"SyzygyPath": os.pathsep.join(str(tmp_path / folder) for folder in "ab")})
        for piece in "RQ":
            assert engine.analyse(chess.Board(f"8/8/4k3/8/8/8/8/{piece}2K4 w - - 0 1"), LIMIT)["q"] == 1


@pytest.mark.parametrize("content", ["", "<html>Not found</html>"])
def test_a_damaged_table_and_an_empty_folder_are_reported(tmp_path, content):
    notices = []
    with Engine(notify=notices.append) as engine:
        engine.configure({"SyzygyPath": str(tmp_path)})
        assert "no Syzygy tables" in notices[-1]
        (tmp_path / "KRvK.rtbw").write_text(content)
        engine.configure({"SyzygyPath": str(tmp_path)})
        assert engine.play(chess.Board("8/8/8/4k3/8/8/8/R2K4 w - - 0 1"), LIMIT).move
        assert any("KRvK needs is damaged" in notice for notice in notices[1:])


def test_annotate_finds_the_move_that_gave_the_draw_away(corpus, tmp_path):
    games = tmp_path / "in.pgn"
    games.write_text('[FEN "8/4k3/8/4P3/4K3/8/8/8 w - - 0 1"]\n\n1. Kd5 Ke8 2. Ke6 *')
    arguments = ("annotate", games, "-o", tmp_path / "out.pgn", "--nodes=30", "--syzygy")
    with pytest.raises(InputError, match="no Syzygy tables"):
        invoke(*arguments, tmp_path)
    assert invoke(*arguments, corpus / "syzygy")["blunders"] == 1
    (game,) = read_games((tmp_path / "out.pgn").read_text())
    assert [node.eval().white() for node in game.mainline()] == [Cp(0), Cp(20_000), Cp(20_000)]
