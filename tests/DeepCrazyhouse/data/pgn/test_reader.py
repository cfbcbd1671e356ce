"""Reading PGN text: notation, layout, bad games, limits and filters."""

import chess
import pytest

from DeepCrazyhouse import InputError
from DeepCrazyhouse.data.games import MATE, NO_EVAL
from DeepCrazyhouse.data.pgn import limits
from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.store.dump import pgn_games
from driving import uci_moves
from pgn_reading import moves, read, verdicts, written_in
from random_games import KINDS, random_game, to_pgn

GOOD = '[Event "Good"]\n[Result "0-1"]\n\n1. d4 d5 0-1\n\n'


@pytest.mark.parametrize("notation", [chess.Board.san, chess.Board.lan, chess.Board.uci])
@pytest.mark.parametrize("kind", KINDS)
def test_random_games_in_each_notation(kind, notation):
    for seed in range(8):
        game = random_game(kind, seed)
        expected = " ".join(map(str, game.move_stack))
        assert moves(written_in(notation, game), variant=game.uci_variant) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "1.e4 e5 2.Nf3 Nc6 3.Bc4 Bc5 4.0-0 1-0",
        "1 e4 e5 2 Nf3 Nc6 3 Bc4 Bc5 4 o-o 1–0",
        "1. e4!? $14 1…e5 += 2. ♘f3 ♞c6 ± 3. Bc4N Bc5 4. O–O +- ½-½",
        "1. e2-e4 e7-e5 2. Ng1-f3 Nb8-c6 3. Bf1-c4 Bf8-c5 4. e1h1 1/2-1/2",
        '1. e4 {a\n\n[Event "quoted"]\n1. h4 0-1} e5 (1... c5 {)} (1... e6) 1-0) '
        "2. Nf3 ; Nf6 {\nNc6 3. Bc4 Bc5 4. O-O 1-0",
        "1. e4\u00a0e5\n\n2. Nf3\tNc6\n% h4\n3. Bc4 [%clk 0:01:00] Bc5 4. O-O Black resigns 1-0 {the end}\n",
        'Openings with 2.c3, vol1\n=======\n\n[Event "A"]\n\n[Result "1-0"] 1. e4 e5 2. Nf3 Nc6 3. Bc4 Bc5 4. O-O\n',
        '[Event "A"] {a remark}\n[Result "1-0"] ; another\n[Site "B"]\n{start} 1. e4 e5 2. Nf3 Nc6 3. Bc4 Bc5 4. O-O\n',
        '[Event "A"]\r[Result "1-0"]\r\r1. e4 e5 ; one\r2. Nf3 Nc6 3. Bc4 Bc5 4. O-O\r',
    ],
)
def test_ways_to_write_one_game(text):
    assert moves(text) == ["e2e4 e7e5 g1f3 b8c6 f1c4 f8c5 e1g1"]
    assert verdicts(text) == ["kept"]


@pytest.mark.parametrize("promotion", ["gxh8=Q", "gxh8Q+", "gh8q", "g7h8q", "gxh8(Q)", "gxh8/Q"])
@pytest.mark.parametrize("en_passant", ["fxg6", "fxg6 e.p.", "fxg6e.p.", "f:g6ep"])
def test_promotion_and_en_passant_spellings(promotion, en_passant):
    (game,) = moves(f"1. e4 f5 2. exf5 g5 3. {en_passant} Nf6 4. g7 Nc6 5. {promotion} 1-0")
    assert game.endswith("f5g6 g8f6 g6g7 b8c6 g7h8q")


def test_games_without_tags_or_moves_stay_apart():
    text = "1. e4 e5\n1. d4 d5 1-0 1. c4 0-1\n" + '[Event "empty"]\n\n' + GOOD
    assert verdicts(text) == ["unfinished", "kept", "kept", "unfinished", "kept"]


@pytest.mark.parametrize(
    ("text", "reason", "line", "detail"),
    [
        ("1. e4 e5\n2. Ke3 1-0", "illegal_move", 3, "2. Ke3"),
        ("1. e4 Sf6 1-0", "other_language", 2, "1... Sf6"),
        ("1. e4 d5 2. ed Qxd 3. Nc3 1-0", "illegal_move", 2, "2. ed"),
        ("1. e4 e5 2. \u041af3 1-0", "illegal_move", 2, "2. \u041af3"),
        ("1. e4 e5 2. Qz9 1-0", "illegal_move", 2, "2. Qz9"),
        ("1. Nf3 a6 2. d3 a5 3. Nd2 1-0", "illegal_move", 2, "3. Nd2"),
        ("1. e4 d5 2. exd5 Qxd5 3. P@e4 1-0", "illegal_move", 2, "3. P@e4"),
        ('[FEN "4k3/P7/8/8/8/8/8/4K3 w - - 0 40"]\n40. a8 1-0', "illegal_move", 3, "40. a8"),
        ("1. e4 -- 2. d4 1-0", "null_move", 2, "1... --"),
        ("1. e4 {never closed\ne5 1-0", "unclosed", 2, "never closed"),
        ("1. e4 (1. d4 d5 2. c4 1-0", "unclosed", 1, "never closed"),
        ('[FEN "8/8/8/8/8/8/8/8 w - - 0 1"]\n1. e4 1-0', "bad_fen", 1, "one king"),
        ('[Variant "Bughouse"]\n1. e4 1-0', "unknown_variant", 1, "Bughouse"),
        pytest.param("1. e4 " + "(" * 65 + ")" * 65 + " 1-0", "too_deep", 2, "nested", id="deep"),
        pytest.param("1. e4 {" + "x" * limits.MAX_GAME_BYTES + "} 1-0", "too_large", 1, "size", id="bytes"),
        pytest.param("Nf3 Nf6 Ng1 Ng8 " * 1025 + "1-0", "too_large", 1, "size", id="plies"),
        pytest.param(f'[Site "{"x" * limits.MAX_TAG_LINE_BYTES}"]\n1. e4 1-0', "line_too_long", 2, "line", id="line"),
    ],
)
def test_a_bad_game_is_skipped_whole_and_the_next_is_kept(text, reason, line, detail):
    chunk_games = read(f'[Event "Bad"]\n{text}\n\n{GOOD}')
    assert [uci_moves(game) for game in pgn_games(chunk_games.games)] == ["d2d4 d7d5"]
    (bad_game,) = chunk_games.bad_games.values()
    assert (bad_game.reason, bad_game.line + 1) == (reason, line)
    assert detail in bad_game.detail


def test_games_at_the_limits_are_kept():
    assert verdicts("1. e4 " + "(" * 64 + ")" * 64 + " 1-0\n" + "Nf3 Nf6 Ng1 Ng8 " * 1024 + "1-0") == ["kept"] * 2


def test_a_cut_anywhere_within_a_line_never_yields_a_shorter_game():
    game = '[Event "Cut"]\n[Result "1/2-1/2"]\n\n1. e4 { [%eval 0.3] } e5 (1... c5) 2. Nf3 1/2-1/2'
    for end in range(2, len(game) - 4):
        if game[end - 1] != "\n":
            assert verdicts(GOOD + game[:end]) == ["kept", "truncated"], game[:end]


def test_the_result_tag_serves_only_without_a_marker():
    text = '[Result "0-1"]\n1. e4\n\n[Event "B"]\n[Result "*"]\n1. e4 1-0\n[Result "½-½"]\n1. e4\n'
    assert read(text).games.results.tolist() == [-1, 1, 0]


def test_evaluations_of_the_main_line_are_kept():
    text = (
        "{[%eval 9]} 1. e4 {[%clk 0:01:00] [%eval 0.3]} (1. d4 {[%eval 5]}) e5 {[%eval -12.345,20]} 2. Nf3 "
        "Nc6 {[%eval #-3]} 3. Bc4 {[%eval +99999]} Bc5 {[%eval nan] [%eval 19,22]} 1-0"
    )
    games = read(text).games
    assert games.evals.tolist() == [30, -1234, NO_EVAL, 3 - MATE, 30_000, NO_EVAL]
    assert read(str(next(pgn_games(games)))).games.evals.tolist() == games.evals.tolist()


@pytest.mark.parametrize("tags", ["", '[Event "A"]\n\n'], ids=["untagged", "tagged"])
@pytest.mark.parametrize(("written", "stored"), [("-0.25", -25), ("#3", MATE - 3)])
def test_an_evaluation_before_the_first_move_is_the_starting_positions(tags, written, stored):
    text = f"{tags}{{[%eval {written}]}} {{prose}} (1. d4 {{[%eval 5]}}) 1. e4 {{+0.31/12 1s}} e5 1-0\n\n{GOOD}"
    games = read(text).games
    games.check("chess")
    assert games.first_evals.tolist() == [stored, NO_EVAL]
    assert games.evals.tolist() == [31, NO_EVAL, NO_EVAL, NO_EVAL]
    dumped = "\n\n".join(map(str, pgn_games(games)))
    assert read(dumped).games.first_evals.tolist() == [stored, NO_EVAL]


@pytest.mark.parametrize(
    "text",
    [
        "1. e4 {[%eval 0.3]} 1-0",
        "{[%eval 31,18]} 1. e4 1-0",
        f"1. e4 1-0 {{[%eval 0.3]}}\n\n{GOOD}",
        f"{{[%eval 0.3]}} 1. e5 1-0\n\n{GOOD}",
    ],
    ids=["after a move", "unit in doubt", "between games", "in a bad game"],
)
def test_other_evaluations_leave_first_evals_empty(text):
    games = read(text).games
    assert len(games) > 0
    assert games.first_evals.size == 0


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ('[White "Müller"]'.encode(), "Müller"),
        ('[White "Müller"]'.encode("latin-1"), "Müller"),
        (rb'[White "A \"B\"] \\"]', 'A "B"] \\'),
        (b'[White "A "B" C"]', 'A "B" C'),
        (b'[ white  "A" ]', "A"),
        (b"[White A]", "A"),
        (b'[White "A"]\n[White Elo "2000"]', "A"),
        ("[White “A”]".encode(), "A"),
    ],
)
def test_tag_values(line, name):
    (game,) = pgn_games(read(line + b'\n[Black "Z"]\n\n1. e4 1-0', players=[name]).games)
    assert (game.headers["White"], game.headers["Black"]) == (name, "Z")


@pytest.mark.parametrize(
    ("filters", "reason", "kept", "skipped"),
    [
        ({"min_elo": 2000}, "elo", {"WhiteElo": "2000", "BlackElo": "2100?"}, {"WhiteElo": "2500", "BlackElo": "1999"}),
        ({"max_elo": 2000}, "elo", {"WhiteElo": "2000", "BlackElo": "900"}, {"WhiteElo": "900", "BlackElo": "?"}),
        ({"terminations": ["normal"]}, "termination", {}, {"Termination": "Time forfeit"}),
        ({"time_controls": ["Blitz"]}, "time_control", {"TimeControl": "120+2"}, {"TimeControl": "120+1"}),
        ({"time_controls": ["600+0"]}, "time_control", {"TimeControl": "600"}, {}),
        ({"time_controls": ["correspondence"]}, "time_control", {"TimeControl": "-"}, {"TimeControl": "40/7200:900"}),
        ({"since": "2020-03"}, "date", {"UTCDate": "2020.03.01"}, {"Date": "2020.??.??"}),
        ({"until": "2020"}, "date", {"Date": "2020.??.??"}, {"Date": "2021.01.01", "UTCDate": "2020.12.31"}),
        ({"players": ["jannlee"]}, "player", {"Black": "JannLee"}, {"White": "JannLee2"}),
        ({}, "other_variant", {"Variant": "From Position"}, {"Variant": "Three-check"}),
    ],
)
def test_tag_filters(filters, reason, kept, skipped):
    board = random_game("chess", 0, plies=4)
    assert verdicts(to_pgn(board, **kept) + to_pgn(board, **skipped), **filters) == ["kept", reason]


def test_length_filter():
    text = "".join(to_pgn(random_game("chess", 0, plies)) for plies in (2, 3, 4, 5))
    assert verdicts(text, min_plies=3, max_plies=4) == ["length", "kept", "kept", "length"]


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        ({"since": "03/04/2020"}, "YYYY-MM-DD"),
        ({"time_controls": ["blits"]}, "Did you mean 'blitz'"),
        ({"min_elo": 2000, "max_elo": 1000}, "min_elo is above"),
        ({"min_ello": 1}, "Did you mean 'min_elo'"),
    ],
)
def test_bad_filters_are_refused(filters, cause):
    with pytest.raises(InputError, match=cause):
        Filters(**filters)
