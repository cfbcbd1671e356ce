"""Matches and puzzles from end to end, with models and with outside engines."""

import shlex
import shutil
import sys
from pathlib import Path

import chess
import pytest

from crazyengine.rules.lookup import playable_variants
from DeepCrazyhouse import InputError
from DeepCrazyhouse.arena.books.puzzle_files import read_puzzles
from DeepCrazyhouse.arena.elo import Sprt
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.arena.openings import book_openings
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.puzzles import solve_puzzles
from DeepCrazyhouse.arena.time_control import TimeControl
from DeepCrazyhouse.arena.tournament import MatchSettings, run_arena
from driving import invoke, read_games, uci_moves
from outside_engines import GREEDY, faulty


def test_search_beats_the_plain_policy_and_the_pgn_tells_the_same(run, tmp_path):
    searcher = shutil.copy(run / "model.onnx", tmp_path / 'a "1".onnx')
    plain_policy = run / "model-int8.onnx"
    options = ["--games=19", "--nodes=100", "--nodes-b=1", "--pgn", tmp_path / "a.pgn"]
    result = invoke("arena", searcher, plain_policy, *options)
    assert 0 < result["elo_low"] < result["elo"] < result["elo_high"]
    games = read_games((tmp_path / "a.pgn").read_text())
    assert len(games) == result["games"] == result["distinct_games"] == 20
    for first, second in zip(games[::2], games[1::2], strict=True):
        assert uci_moves(first).split()[:8] == uci_moves(second).split()[:8]
        assert first.headers["White"] == second.headers["Black"] == str(searcher)
    for game in games:
        assert not game.errors
        assert game.end().board().result(claim_draw=True) == game.headers["Result"]
    results = [game.headers["Result"] for game in games]
    assert result["wins"] == results[::2].count("1-0") + results[1::2].count("0-1")
    assert result["wins"] + result["draws"] + result["losses"] == 20


def test_a_repeated_pair_counts_once(run, caplog):
    result = run_arena([PlayerSpec(str(run), 1)] * 2, MatchSettings(games=6, opening_plies=0))
    assert (result["games"], result["distinct_games"], result["elo"]) == (2, 1, 0)
    assert result["pairs"] == [0, 0, 1, 0, 0]
    assert "2 of 6 games" in caplog.text


@pytest.mark.parametrize("first", ["bundled:crazyhouse", GREEDY])
def test_a_small_book_gives_no_verdict_and_ends_the_match(first, tmp_path):
    book = tmp_path / "book.pgn"
    book.write_text("".join(f'[Variant "Crazyhouse"]\n\n1. {move} *\n\n' for move in ("e4", "d4", "c4", "Nf3")))
    options = [
        "--book",
        book,
        "--games=100000",
        "--sprt",
        0,
        5,
        "--nodes=2",
        "--workers=1",
        "--pgn",
        tmp_path / "a.pgn",
    ]
    result = invoke("arena", first, "bundled:crazyhouse", *options)
    assert (result["games"], sum(result["pairs"]), result["sprt"]["verdict"]) == (8, 4, None)
    assert len(read_games((tmp_path / "a.pgn").read_text())) == 8


def test_an_sprt_stops_early(run):
    players = [PlayerSpec(str(run), nodes=2), PlayerSpec(faulty("0000"), nodes=1)]
    result = run_arena(players, MatchSettings(games=200, sprt=Sprt(0, 100)))
    assert result["sprt"]["verdict"] == "H1"
    assert result["games"] < 60


@pytest.mark.parametrize(
    ("way", "cause"),
    [("crash", "crash"), ("a1h7", "illegal move"), ("(none)", "illegal move"), ("hang", "time forfeit")],
)
def test_a_failing_engine_forfeits_each_game(run, way, cause):
    nodes = None if way == "hang" else 2
    time_control = TimeControl(seconds=0.5, increment=1) if way == "hang" else None
    players = [PlayerSpec(faulty(way), nodes), PlayerSpec(str(run), nodes=2)]
    result = run_arena(players, MatchSettings(games=2, time_control=time_control, workers=1))
    assert (result["wins"], result["losses"]) == (0, 2)
    assert result["forfeits"] == [{"game": number, "player": faulty(way), "cause": cause} for number in (1, 2)]


def test_the_clock():
    game = Game(chess.Board(), TimeControl.parse("2+0.5"))
    game.play(chess.Move.from_uci("e2e4"), 1.75)
    game.play(chess.Move.from_uci("e7e5"), 2.25)
    assert game.clocks[chess.WHITE] == 0.75
    assert game.result == "1-0"
    assert game.termination == "time forfeit"


@pytest.mark.slow
def test_a_model_against_our_own_engine_by_the_clock(run):
    engine = "uci:" + shlex.join([sys.executable, "-m", "crazyengine.uci", "--model", str(run)])
    result = invoke("arena", run, engine, "--games", 2, "--tc", "1+0.03", "--workers", 1, "--option", "Hash=8")
    assert result["games"] == 2
    assert {forfeit["cause"] for forfeit in result["forfeits"]} <= {"time forfeit"}  # The machine may be busy.


@pytest.mark.skipif(not shutil.which("fairy-stockfish", path="/usr/games:/usr/bin"), reason="no fairy-stockfish")
@pytest.mark.parametrize("chess960", [False, True])
def test_a_round_robin_with_fairy_stockfish(run, chess960):
    players = [
        PlayerSpec(str(run / "network.onnx"), 1),
        PlayerSpec("uci:fairy-stockfish", 2000),
        PlayerSpec(str(run), 40),
    ]
    result = run_arena(players, MatchSettings(games=4, chess960=chess960))
    assert [row["player"] for row in result["ratings"]] == [players[i].name for i in (1, 2, 0)]
    assert [(match["games"], match["forfeits"]) for match in result["matches"]] == [(4, [])] * 3


def test_books(tmp_path):
    (tmp_path / "a.epd").write_text(
        '# title\n\n4k3/8/8/8/8/8/8/R3K3[p] b Q - bm Kd7; id "x";\r\n4k3/8/8/8/8/8/8/R3K3/N w - - 3 9\n'
        "6rk/5Npp/8/8/8/8/8/4K3[] b - -\n",
        "utf-8-sig",
    )
    fens = [board.fen() for board in book_openings(4, "crazyhouse", tmp_path / "a.epd", 16, 0)]
    assert sorted(fens[:2]) == ["4k3/8/8/8/8/8/8/R3K3[N] w - - 3 9", "4k3/8/8/8/8/8/8/R3K3[p] b Q - 0 1"]
    assert fens[2:] == fens[:2]
    with pytest.raises(InputError, match=r"a.epd, line \d: Bad FEN"):
        book_openings(4, "chess", tmp_path / "a.epd", 16, 0)
    (tmp_path / "a.pgn").write_text("1. e4 e5 2. Nf3 *\n1. e4 e5 2. f4 *\n1. d4 d5")
    openings = book_openings(2, "chess", tmp_path / "a.pgn", 2, 0)
    assert sorted(board.peek().uci() for board in openings) == ["d7d5", "e7e5"]


PUZZLES = [
    "a,4r2k/p5pp/7N/8/8/1Q6/8/5K2 b - - 0 1,a7a6 b3a2,900,,,,wrong",
    "b,6rk/p5pp/8/8/8/8/8/4K3[N] b - - 0 1,a7a6 N@f7,900,,,,mateIn1",
    "c,6k1/8/8/8/8/8/8/4K3 b - - 0 1,g8g6 e1e2,900,,,,illegal",
    "d,6rk/p5pp/8/4N1N1/8/8/8/4K3 b - - 0 1,a7a6 e5f7,1300,,,,mateIn1 twoWays",
    "e,6rk/p5pp/8/4N1N1/8/8/8/4K3 b - - 0 1,a7a6 g5f7,1300,,,,mateIn1 twoWays",
    "f,4r2k/p5pp/7N/8/8/1Q6/8/5K2 b - - 0 1,a7a6 b3g8 e8g8 h6f7,1700,,,,mateIn2",
]


@pytest.mark.parametrize("header", ["", "PuzzleId,FEN,Moves,Rating,RatingDeviation,Popularity,NbPlays,Themes\n"])
@pytest.mark.parametrize(("separator", "encoding"), [(",", "utf-8"), (";", "utf-8-sig"), ("\t", "utf-16")])
def test_puzzles(run, tmp_path, header, separator, encoding):
    text = header + "\n".join(PUZZLES)
    (tmp_path / "p.csv").write_text(text.replace(",", separator), encoding, newline="\r\n")
    result = solve_puzzles(run, tmp_path / "p.csv", 400)
    assert (result["puzzles"], result["skipped"]) == (5, 1)
    assert {name: row["solved"] for name, row in result["themes"].items()} == {
        "mateIn1": 3,
        "mateIn2": 1,
        "twoWays": 2,
        "wrong": 0,
    }
    assert result["ratings"]["1200"]["puzzles"] == 2


@pytest.mark.parametrize(
    ("variant", "start", "wins"),
    [
        ("kingofthehill", "7k/7p/8/8/8/3K4/P7/8 b - - 0 1,h7h6", ["d3d4", "d3e4"]),
        ("3check", "7k/7p/8/8/8/3K4/R7/1R6 b - - 1+3 0 1,h7h6", ["a2a8", "b1b8"]),
        ("racingkings", "8/6K1/8/8/8/8/8/k7 b - - 0 1,a1a2", ["g7g8", "g7h8"]),
    ],
)
def test_any_move_that_wins_at_once_solves_a_puzzle(tmp_path, variant, start, wins):
    (tmp_path / "p.csv").write_text("".join(f"a,{start} {move},900\n" for move in wins))
    assert solve_puzzles(Path(f"bundled:{variant}"), tmp_path / "p.csv", 200)["solved"] == 2


def test_puzzle_ratings_as_spreadsheets_save_them(tmp_path):
    ratings = {"1500": 1500, "1500.0": 1500, '"1500,0"': 1500, "1.5E+03": 1500, "": None, "nan": None, "?": None}
    (tmp_path / "p.csv").write_text("\n".join(PUZZLES[0].replace("900", text) for text in ratings))
    puzzles = read_puzzles(tmp_path / "p.csv", playable_variants("crazyhouse"), [])
    assert [puzzle.rating for puzzle in puzzles] == list(ratings.values())
