"""The review of a game, its puzzles, and outside engines."""

import csv
import shutil

import chess
import chess.engine
import pytest

from crazyengine import Engine, InputError
from DeepCrazyhouse.review.game_review import is_good_move, review_game
from DeepCrazyhouse.review.judgement import BLUNDER
from driving import invoke, read_games
from outside_engines import faulty

SCHOLAR = "1. e4 e5 2. Bc4 Nc6 3. Qh5 Nf6 4. Qxf7# 1-0\n"
OPERA_GAME = (
    "1. e4 e5 2. Nf3 d6 3. d4 Bg4 4. dxe5 Bxf3 5. Qxf3 dxe5 6. Bc4 Nf6 7. Qb3 Qe7 8. Nc3 c6 9. Bg5 b5 10. Nxb5 cxb5 "
    "11. Bxb5+ Nbd7 12. O-O-O Rd8 13. Rxd7 Rxd7 14. Rd1 Qe6 15. Bxd7+ Nxd7 16. Qb8+ Nxb8 17. Rd8# 1-0\n"
)


class Counting:
    """An engine that adds up the nodes that it is asked for."""

    def __init__(self, engine):
        self.engine = engine
        self.nodes = 0

    def analyse(self, board, limit, **more):
        self.nodes += limit.nodes
        return self.engine.analyse(board, limit, **more)


def review(text, engine, nodes, **more):
    (game,) = read_games(text)
    return review_game(game.board(), list(game.mainline_moves()), engine, nodes, **more)


@pytest.mark.parametrize("nodes", [2, 300])
def test_a_sacrifice_that_the_game_proves_is_no_mistake(nodes):
    reviewed = review(OPERA_GAME, Engine(), nodes)
    assert reviewed.moves[-3].mark is None
    assert reviewed.positions[-4].score.white() == chess.engine.Mate(2)


def test_a_review_keeps_to_its_nodes_and_shows_its_progress():
    engine = Counting(Engine())
    shares = []
    reviewed = review(SCHOLAR, engine, 500, on_progress=shares.append)
    assert 0 < engine.nodes <= 500 * len(reviewed.positions)
    assert shares == sorted(shares) and shares[-1] == 1
    assert reviewed.moves[5].mark == BLUNDER
    assert reviewed.accuracy[chess.WHITE] > reviewed.accuracy[chess.BLACK]


def test_any_defence_is_accepted_and_no_other_move():
    board = chess.Board("r1bqkbnr/pppp1ppp/2n5/4p2Q/2B1P3/8/PPPP1PPP/RNB1K1NR b KQkq - 3 3")
    verdicts = {san: is_good_move(board, board.parse_san(san), Engine(), 500) for san in ("g6", "Qe7", "Nf6", "a6")}
    assert verdicts == {"g6": True, "Qe7": True, "Nf6": False, "a6": False}


def test_the_puzzles_of_any_variant_are_solved_by_the_command(tmp_path):
    atomic = '[Variant "Atomic"]\n\n1. Nf3 a6 2. Ne5 a5 3. Nxf7# 1-0\n'
    (tmp_path / "in.pgn").write_text(f"{SCHOLAR}\n{atomic}")
    file = tmp_path / "puzzles.csv"
    result = invoke("annotate", tmp_path / "in.pgn", "-o", tmp_path / "out.pgn", "--nodes=1000", "--puzzles", file)
    rows = list(csv.DictReader(file.read_text().splitlines()))
    assert result["puzzles"] == len(rows)
    assert "g8f6 h5f7" in [row["Moves"] for row in rows]
    solved = invoke("puzzles", "bundled:chess", file, "--nodes=1000")
    assert solved["puzzles"] == [row["Variant"] for row in rows].count("chess")
    assert solved["solved"] > 0


def test_stockfish_annotates(tmp_path):
    if not shutil.which("stockfish", path="/usr/games"):
        pytest.skip("Stockfish is not installed")
    (tmp_path / "in.pgn").write_text(SCHOLAR)
    result = invoke(
        "annotate", tmp_path / "in.pgn", "-o", tmp_path / "out.pgn", "--model=uci:stockfish", "--nodes=2000"
    )
    assert result["blunders"] == 1
    assert "Nf6 $4" in " ".join((tmp_path / "out.pgn").read_text().split())


def test_an_engine_that_fails_leaves_no_output(tmp_path):
    (tmp_path / "in.pgn").write_text(SCHOLAR)
    with pytest.raises(InputError, match="illegal move"):
        invoke("annotate", tmp_path / "in.pgn", "-o", tmp_path / "out.pgn", "--model", faulty("illegal"))
    assert not (tmp_path / "out.pgn").exists()
