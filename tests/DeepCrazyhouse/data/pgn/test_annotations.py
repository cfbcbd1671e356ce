"""What PGN says beside the moves, as real programs and arbiters write it: scores, results and piece letters."""

import json

import chess
import pytest

from DeepCrazyhouse import InputError
from DeepCrazyhouse.data.games import MATE, NO_EVAL, NO_RESULT
from driving import convert, stored_games
from pgn_reading import moves, read, verdicts, written_in
from random_games import random_game

CASTLING_NEXT = "1. e4 e5 2. Nf3 Nc6 3. Bc4 Bc5"
FOOLS_MATE = "1. f3 e5 2. g4 Qh4#"


def scores(text):
    games = read(text).games
    assert len(games) == 1
    return [None if score == NO_EVAL else score for score in games.evals.tolist()]


@pytest.mark.parametrize(
    ("comment", "after_white", "after_black"),
    [
        ("+0.31/12 0.5s", 31, -31),
        (" -1.05/7\n12s, Black wins by adjudication ", -105, 105),
        ("+0.31/12 0.500s, tl=9.1s, n=1200", 31, -31),
        ("0.00/1", 0, 0),
        ("0.31/12 0.5s", 31, -31),
        ("+999.99/3 1s", 30_000, -30_000),
        ("-M6/20 1s", 3 - MATE, MATE - 3),
        ("+M3", MATE - 1, 1 - MATE),
        ("+M1/1 0s, White mates", MATE, -MATE),
        ("d=20, pv=c4 g6, wv=-0.42, R50=49,", -42, -42),
        ("d=20,wv=M9,", MATE - 4, MATE - 4),
        ("wv=-M8", 4 - MATE, 4 - MATE),
        ("[%eval -125,18] [%emt 0:00:05]", -125, -125),
    ],
)
def test_engine_scores_are_stored_for_white(comment, after_white, after_black):
    assert scores(f"1. e4 {{{comment}}} e5 {{{comment}}} 1-0") == [after_white, after_black]
    black_starts = '[FEN "4k3/4p3/8/8/8/8/4P3/4K3 b - - 0 9"]\n'
    assert scores(f"{black_starts}9... e5 {{{comment}}} 10. e4 {{{comment}}} 1-0") == [after_black, after_white]


@pytest.mark.parametrize(
    "comment",
    [
        "book",
        "1/2 offered",
        "12.05/2020",
        "3.5/5 so far",
        "-1.5/2020",
        "+1/2",
        "0.5s",
        "M5",
        "+0.31",
        "kwv=1.0",
        "wv=?",
    ],
)
def test_prose_is_no_score(comment):
    assert scores(f"1. e4 {{{comment}}} e5 (1... c5 {{+0.31/12 1s}}) 1-0") == []


def test_scores_that_may_be_for_either_side_are_not_kept():
    assert scores("1. e4 {-0.10/12 5} e5 {0.31/12 5} 2. Nf3 {-0.20/12 5} 1-0") == []


def test_eval_outranks_other_scores():
    assert scores("{[%evp 0,3,1,2,3,4]} 1. e4 {+0.50/9} e5 {[%eval 0.2]} {+0.70/9} 2. Nf3 1-0") == [None, 20, None]


@pytest.mark.parametrize(
    ("profile", "expected"),
    [
        ("0,4,18,30,-24,\n27,5", [30, -24, 27, 5]),
        ("2,3,-24,27", [None, -24, 27, None]),
        ("0,9,0,32767,-29997,29999,-30000,1,2,3,4,5", [None, 2 - MATE, MATE - 1, None]),
    ],
)
def test_chessbase_profiles(profile, expected):
    game = f'[Event "A"]\n\n{{[%evp {profile}]}} 1. e4 e5 2. Nf3 Nc6 1-0\n'
    assert scores(game) == expected
    assert read(game + '[Event "B"]\n\n1. d4 d5 1-0').games.evals[4:].tolist() == [NO_EVAL] * 2


@pytest.mark.parametrize(
    ("variant", "text", "result"),
    [
        ("chess", f"{FOOLS_MATE} 1-0", -1),
        ("chess", f"{FOOLS_MATE} 1/2-1/2", -1),
        ("chess", f'[Result "0-1"]\n{FOOLS_MATE} 1-0', -1),
        ("chess", "1. e4 f6 2. d4 g5 3. Qh5 0-1", 1),
        ("crazyhouse", '[FEN "6k1/5ppp/8/8/8/8/8/R3K3[n] w - - 0 1"]\n1. Ra8# 0-1', -1),  # a drop can block
        ("atomic", "1. Nf3 a6 2. Ne5 a5 3. Nxf7 0-1", 1),
        ("kingofthehill", "1. e3 a6 2. Ke2 a5 3. Kd3 a4 4. Kd4 0-1", 1),
        ("antichess", '[FEN "8/8/8/8/8/1p6/P7/8 w - - 0 1"]\n1. axb3 1-0', -1),
    ],
)
def test_the_board_corrects_a_wrong_result(variant, text, result):
    assert read(text, variant).games.results.tolist() == [result]


@pytest.mark.parametrize("end", ["", "\n", " {forfeit}\n"])
@pytest.mark.parametrize("label", ["1/2-0", "0-1/2", "½-0", "0-½", "0-0", "0-0.5", "1-1", "+--", "---"])
def test_an_arbiters_result_is_none(label, end):
    text = f'[Result "{label}"]\n\n{CASTLING_NEXT} {label}{end}'
    assert verdicts(text) == ["unfinished"]
    games = read(text, keep_unfinished=True).games
    assert games.results.tolist() == [NO_RESULT]
    assert games.lengths.tolist() == [6]


@pytest.mark.parametrize(("tag", "end"), [("0-0", "4. 0-0 0-0"), ("0-0", "4. 0-0"), ("1-0", "0-0"), ("+/-", "0-0 +/-")])
def test_castling_with_zeros_is_no_result(tag, end):
    assert read(f'[Result "{tag}"]\n{CASTLING_NEXT} {end}\n', keep_unfinished=True).games.lengths.tolist() == [7]


@pytest.mark.parametrize(
    ("tag", "verdict"),
    [
        ("0-1", "result_conflict"),
        ("½-½", "result_conflict"),
        ("0-0", "result_conflict"),
        ("1:0", "kept"),
        ("?", "kept"),
    ],
)
def test_a_tag_against_the_marker(tag, verdict):
    assert verdicts(f'[Result "{tag}"]\n1. e4 e5 1-0') == [verdict]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (FOOLS_MATE, "kept"),
        ('[PlyCount "2"]\n1. e4 e5', "kept"),
        (f'[PlyCount "7"]\n{CASTLING_NEXT} 4. O-O', "kept"),
        ('[PlyCount "3"]\n1. e4 e5', "truncated"),
        ('[PlyCount "3"]\n1. e4 e5 2. Nf', "truncated"),
        ('[PlyCount "2"]\n1. e4 e5 {cut', "truncated"),
        ('[PlyCount "1"]\n[FEN "4k3/8/8/8/8/8/8/R3K2R w KQ - 0 1"]\n1. O-O', "truncated"),
    ],
)
def test_a_last_game_without_marker_or_newline(text, verdict):
    assert verdicts(f'[Result "0-1"]\n{text}') == [verdict]


def test_move_number_zero():
    assert moves("0. e4 e5\n1. Nf3 {a}\n1... Nc6\n2. Bb5 1-0\n1. d4 d5 0-1") == [
        "e2e4 e7e5 g1f3 b8c6 f1b5",
        "d2d4 d7d5",
    ]


@pytest.mark.parametrize("letters", ["KDTLS", "KDTLP", "RDTAC", "RDTFC", "KVBFH"])
@pytest.mark.parametrize("notation", [chess.Board.san, chess.Board.lan])
def test_games_in_another_language(letters, notation):
    table = str.maketrans("KQRBN", letters)
    for seed in range(4):
        game = random_game("crazyhouse", seed, plies=200)
        text = written_in(lambda board, move: notation(board, move).translate(table), game)
        assert moves(text, variant="crazyhouse", letters=letters) == [" ".join(map(str, game.move_stack))]
        assert verdicts(text, variant="crazyhouse") == ["other_language"]


@pytest.mark.parametrize("promotion", ["a8=D", "a8D+", "a8(D)", "a7-a8D"])
def test_promotions_in_another_language(promotion):
    text = f'[FEN "7k/P7/8/8/8/8/8/4K3 w - - 0 1"]\n1. {promotion} 1-0'
    assert moves(text, letters="KDTLS") == ["a7a8q"]
    assert verdicts(text) == ["other_language"]


@pytest.mark.parametrize(
    ("text", "letters", "verdict"),
    [
        ("1. e4 e5 2. Pf3 Pc6", None, "other_language"),
        ("1. Pf3 d5 2. Pe5", None, "other_language"),
        ("1. e4 e5 2. Re2", None, "other_language"),
        ("1. e4 d5 2. Sc3 d4 3. a3 d:c3", "KDTLS", "kept"),
        ("1. e4 e5 2. S:f3", None, "other_language"),
        ("1. e4 e5 2. Nf3", "RDTAC", "other_language"),
        ("1. e4 e5 2. Pf3 Pc6", "KQRBN", "kept"),
        ("1. Pe4 Pe5 2. Pf3", None, "kept"),
        ("1. Pf3 Nc6", None, "kept"),
        ("1. e4 d5 2. exd5 e6 3. P@e4", None, "kept"),
        ("1. e4 e5 2. Sf4", "KDTLS", "illegal_move"),
    ],
)
def test_the_language_is_never_guessed(text, letters, verdict):
    assert verdicts(f"{text} 1-0", variant="crazyhouse", letters=letters) == [verdict]


def test_a_drop_in_chess_gets_a_hint():
    (bad_game,) = read("1. e4 d5 2. exd5 Qxd5 3. P@e4 1-0").bad_games.values()
    assert "crazyhouse" in bad_game.detail


def test_piece_letters_belong_to_the_recipe(tmp_path):
    source = tmp_path / "de.pgn"
    source.write_text('[White "Da5 Sf3"]\n\n1. e4 1-0\n\n[White "Da5 Sf3"]\n\n1. Sf3 1-0\n')
    data = tmp_path / "data"
    assert convert(source, data).skipped == {"other_language": 1}
    assert "--piece-letters" in (data / "skipped.txt").read_text()

    manifest = json.loads((data / "dataset.json").read_text())
    for record in manifest["sources"].values():
        record["recipe"].pop("piece_letters", None)
    (data / "dataset.json").write_text(json.dumps(manifest))
    assert convert(source, data).new_games == 0

    assert convert(source, data, piece_letters="kdtls").games == 2
    assert {game.headers["White"] for game in stored_games(data)} == {"Da5 Sf3"}


@pytest.mark.parametrize("letters", ["", "DTLS", "KDTLL", "KDTLO", "KDTL5", "german"])
def test_bad_piece_letters_are_refused(letters, tmp_path):
    with pytest.raises(InputError, match="five different letters"):
        convert(tmp_path, tmp_path / "data", piece_letters=letters)
