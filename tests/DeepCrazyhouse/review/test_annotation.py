"""`annotate`, whose output is read back by python-chess."""

import gzip
import json
import re

import chess.pgn
import pytest

from crazyengine import InputError
from DeepCrazyhouse.data.pgn.documents import comments_of
from DeepCrazyhouse.ownership import OwnFiles
from driving import invoke, read_games, stored_games, uci_moves

SCHOLAR = """[Event "Café \\"Zug\\""]
[White "Ann"]
[Black "Bo"]
[Result "1-0"]
[Annotator "Ann"]

{Before it all.} 1. e4 {[%clk 0:01:00] Best by test.} e5 (1... c5 {Sicilian} 2. Nf3 (2. c3)) 2. Bc4! ; the bishop

Nc6 3. Qh5 Nf6 4. Qxf7# 1-0
"""
LEGAL = "1. e4 e5 2. Nf3 d6 3. Bc4 Bg4 4. Nc3 g6 5. Nxe5 Bxd1 6. Bxf7+ Ke7 7. Nd5# 1-0"
LEGAL_FROM_THE_RELEASE = """
{ DeepCrazyhouse, at 2 nodes a move. White: inaccuracies 0, mistakes 0, blunders 1.
Black: inaccuracies 1, mistakes 0, blunders 0. } 1. e4 { [%eval 0.18] } 1... e5 2. Nf3 d6 3. Bc4 Bg4 4. Nc3
g6 $6 { [%eval 0.73] } { Inaccuracy. Nc6 was best. } ( 4... Nc6 )
5. Nxe5 $4 { [%eval -3.40] } { Blunder. d4 was best. } ( 5. d4 ) 5... Bxd1 6. Bxf7+ Ke7 7. Nd5# { [%eval #0] } 1-0
"""
UNTAGGED_CRAZYHOUSE = "1. e4 d5 2. exd5 Qxd5 3. P@e4 Qxe4+ 0-1\n"
ILLEGAL = '[White "Cy"]\n\n1. e4 {mine} e5 2. Ke3 1-0\n'
SHOGI = '[Variant "Shogi"]\n\n1. e4 1-0\n'


def annotate(folder, content, *options, name="in.pgn"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    result = invoke("annotate", folder / name, "-o", folder / "out.pgn", "--nodes=300", *options)
    return result, (folder / "out.pgn").read_text("utf-8")


def comment_of(node):
    return " ".join(" ".join(comments_of(node)).split())


def words(text):
    return text.replace("{", "").replace("}", "").split()


def marks(text):
    return {(node.ply(), nag) for node in read_games(text)[0].mainline() for nag in node.nags}


def better_lines(text):
    return {str(line) for node in read_games(text)[0].mainline() for line in node.variations[1:]}


def test_a_blunder_gets_its_mark_and_the_better_line_and_the_users_text_stays(tmp_path):
    result, text = annotate(tmp_path, SCHOLAR)
    assert (result["games"], result["moves"], result["players"]["Ann"]["moves"]) == (1, 7, 4)
    assert result["blunders"] >= result["players"]["Bo"]["blunders"] >= 1
    assert text.startswith(SCHOLAR.partition("\n\n")[0])
    (game,) = read_games(text)
    assert not game.errors
    nodes = list(game.mainline())
    assert all(node.eval() is not None for node in nodes[:-1])
    assert nodes[0].clock() == 60 and nodes[2].nags == {chess.pgn.NAG_GOOD_MOVE}
    for kept in ("Before it all.", "Best by test.", "Sicilian", "the bishop", "2. c3"):
        assert kept in " ".join(text.split())

    blunder = nodes[5]
    assert (blunder.nags, blunder.eval().white().mate()) == ({chess.pgn.NAG_BLUNDER}, 1)
    better = blunder.parent.variations[1]
    assert f"Blunder. {better.san()} was best." in comment_of(blunder)
    assert not any(better.board().san(move).endswith("#") for move in better.board().legal_moves)


def test_annotating_again_adds_nothing_twice(tmp_path):
    _, once = annotate(tmp_path, SCHOLAR)
    _, twice = annotate(tmp_path, once)
    assert words(twice) == words(once)


def test_a_second_pass_leaves_nothing_of_the_first(tmp_path):
    _, direct = annotate(tmp_path, LEGAL)
    _, quick = annotate(tmp_path, LEGAL, "--nodes=2")
    assert better_lines(quick) - better_lines(direct)
    for saved in (quick, quick.replace("} {", "").replace(" was ", "\nwas ")):
        assert annotate(tmp_path, saved)[1] == direct


def test_what_the_release_has_annotated_is_renewed_too(tmp_path):
    assert annotate(tmp_path, LEGAL_FROM_THE_RELEASE)[1] == annotate(tmp_path, LEGAL)[1]
    # With one verdict more than the summary counts, it is not known which are ours.
    _, text = annotate(tmp_path, LEGAL_FROM_THE_RELEASE.replace("1. e4", "1. e4 {Mistake. d4 was best.}"))
    assert "Mistake. d4 was best." in text and "Blunder. d4 was best." in text


@pytest.mark.parametrize(
    ("move", "comment", "nags"),
    [
        ("Nf6?!", "(0.31 → -0.29) Inaccuracy. Qe7 was best.", {6}),
        ("Nf6??", "Blunder. Qe7 was best.", {4}),
        ("Nf6!", "Brave.", {1}),
        ("Nf6", "Mistake. Qe7 was best.", set()),
    ],
)
def test_the_judgement_of_others_stays_and_is_not_contradicted(tmp_path, move, comment, nags):
    text = f"1. e4? {{Mistake. d4 was best.}} e5 2. Bc4 Nc6 3. Qh5 {move} {{{comment}}} (3... Qe7) 4. Qxf7# 1-0"
    for _ in range(2):
        result, text = annotate(tmp_path, text)
        nodes = list(read_games(text)[0].mainline())
        assert result["blunders"] >= 1 and nodes[5].nags == nags
        assert nodes[5].parent.variations[1].san() == "Qe7"
        assert re.fullmatch(rf"{re.escape(comment)} \[%eval #1\] DeepCrazyhouse: \S+ was best\.", comment_of(nodes[5]))
        assert nodes[0].nags == {2} and comment_of(nodes[0]).startswith("Mistake. d4 was best.")


@pytest.mark.parametrize("ending", ["{ DeepCrazyhouse's line } { I saw it. }", "$1 { DeepCrazyhouse's line }", ""])
def test_a_better_line_that_the_user_has_changed_stays(tmp_path, ending):
    _, text = annotate(tmp_path, f"1. e4 ( 1. a3 a6 {ending} ) e5 *")
    assert uci_moves(read_games(text)[0].variations[1]) == "a7a6"


@pytest.mark.parametrize("score", ["0.18/11", "31,18", "+0.2", "#-3", "#0", "\n0.5"])
def test_any_earlier_score_is_replaced_and_a_winning_move_gets_none(tmp_path, score):
    comment = f"{{[%emt 0:00:02][%eval {score}]}}"
    hill = f'[Variant "King of the Hill"]\n[FEN "7k/8/8/8/8/3K4/8/8 w - - 0 1"]\n\n1. Kd4 {comment} 1-0'
    _, text = annotate(tmp_path, f"1. f3 {comment} e5 2. g4 Qh4# {comment} 0-1\n\n{hill}")
    nodes = [node for game in read_games(text) for node in game.mainline()]
    assert [comment_of(node).count("%eval") for node in nodes] == [1, 1, 1, 0, 0]
    assert text.count("[%emt 0:00:02]") == 3


@pytest.mark.parametrize(
    ("key", "moves", "tag"),
    [
        ("threeCheck", "e4", "Three-check"),
        ("kingOfTheHill", "e4", "King of the Hill"),
        ("racingKings", "Kh3", "Racing Kings"),
    ],
)
def test_a_variant_gets_the_tag_that_lichess_knows(tmp_path, key, moves, tag):
    lichess = {"variant": key, "moves": moves, "winner": "white"}
    chess_com = {"rules": key.lower(), "pgn": f'[White "Ann"]\n\n1. {moves} 1-0'}
    for content in (json.dumps(lichess), json.dumps(chess_com), f'[Variant "{key}"]\n\n1. {moves} 1-0'):
        assert re.findall(r'\[Variant "(.*)"', annotate(tmp_path, content)[1]) == [tag]


@pytest.mark.parametrize("marker", ["1/2", "0.5-0.5", "½–½"])
def test_a_result_is_read_as_the_converter_reads_it(tmp_path, marker):
    _, text = annotate(tmp_path, f'[White "Ann"]\n\n1. e4 {{Mine.}} e5 {marker}\n\nThe match ended 1-0 too.')
    assert text.endswith("1/2-1/2\n\nThe match ended 1-0 too.\n\n")


def test_only_line_ends_end_a_line(tmp_path):
    tags = '[Event "a\u2028b\fc\x85d"]\n[White "Ann"]\n'
    assert annotate(tmp_path, f"{tags}\n1. e4 *")[1].startswith(tags)


@pytest.mark.parametrize(
    ("movetext", "cause"),
    [
        ("Nf3 Nf6 Ng1 Ng8 " * 25_000, "100,000 half-moves, and the limit is 4,096"),
        ("1. e4 " + "{" * 200_000, "never closed"),
        ("1. e4 " + "(" * 200_000, "nested over the limit of 64"),
        ("1. e4 " + "{a}" * 1001, "limit of 1,000 comments"),
        ("1. e4 $" + "9" * 5000, "not standard notation"),
        ("1. e4 {" + "a" * 1_100_000 + "}", "it is over the limit of 1 MiB"),
        ("1. e4 {" + "a" * 4_000_000 + "}", "far over the limit of 1 MiB"),
    ],
    ids=lambda value: value[:12],
)
def test_a_game_over_a_limit_is_refused_in_few_words(tmp_path, movetext, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        annotate(tmp_path, f'[Event "x"]\n\n{movetext} *')
    assert len(str(refusal.value)) < 200 + len(str(tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["in.pgn"]


def test_each_game_gets_its_variants_network_and_a_bad_one_is_copied(tmp_path, caplog):
    result, text = annotate(tmp_path, "\n".join([UNTAGGED_CRAZYHOUSE, ILLEGAL, SHOGI, SCHOLAR]))
    assert (result["games"], result["skipped"]) == (2, 2)
    assert ILLEGAL in text and SHOGI in text
    assert "Game 2 is copied as it is: illegal san: 'Ke3'" in caplog.text
    assert uci_moves(read_games(text)[0]) == "e2e4 d7d5 e4d5 d8d5 P@e4 d5e4"
    invoke("convert", tmp_path / "out.pgn", "-o", tmp_path / "data", "--variant=crazyhouse")
    assert stored_games(tmp_path / "data")[0].next().eval() == read_games(text)[0].next().eval()

    result, _ = annotate(tmp_path, UNTAGGED_CRAZYHOUSE + SCHOLAR, "--model=bundled", "--nodes=5")
    assert (result["games"], result["skipped"]) == (1, 1)
    assert "the model does not play chess" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        SCHOLAR.encode("utf-16"),
        SCHOLAR.encode("cp1252"),
        SCHOLAR.replace("\n", "\r\n").encode("utf-8-sig"),
        gzip.compress(SCHOLAR.encode()),
    ],
    ids=["utf-16", "cp1252", "windows", "gzip"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    assert annotate(tmp_path, content) == annotate(tmp_path, SCHOLAR)


def test_symbols_figurines_and_text_between_games_stay(tmp_path):
    game = '[White "Ann"]\n\n1. e4 +/- e5 = 2. ♘f3 (2. ♘c3 ♞c6 {Vienna}) 1-0'
    german = '[White "Bo"]\n\n1. e4 e5 (1... Sf6) 1-0'
    result, text = annotate(tmp_path, f"; My games\n\n{game}\n\n{{The next is German.}}\n\n{german}\n")
    assert (result["games"], result["skipped"]) == (1, 1)
    assert text.startswith("; My games\n\n") and text.endswith(f"1-0\n\n{{The next is German.}}\n\n{german}\n\n")
    first, second, _ = read_games(text)[0].mainline()
    assert (16 in first.nags, 10 in second.nags, uci_moves(second.variations[1])) == (True, True, "b8c6")


def test_only_its_own_unchanged_output_is_replaced(tmp_path):
    _, text = annotate(tmp_path, SCHOLAR)
    with pytest.raises(InputError, match="no game that can be annotated"):
        annotate(tmp_path, SHOGI)
    assert (tmp_path / "out.pgn").read_text("utf-8") == text
    (tmp_path / "out.pgn").write_text(text + "{A note of my own.}", "utf-8")
    for output in ("out.pgn", "in.pgn"):
        with pytest.raises(InputError, match="is in the way"):
            invoke("annotate", tmp_path / "in.pgn", "-o", tmp_path / output)


def test_an_earlier_output_is_replaced_but_no_other_commands(tmp_path):
    annotate(tmp_path, SCHOLAR)
    assert annotate(tmp_path, LEGAL)[0]["moves"] == 13
    OwnFiles(tmp_path, "weights").write(tmp_path / "model.onnx", b"weights")
    with pytest.raises(InputError, match="is in the way"):
        invoke("annotate", tmp_path / "in.pgn", "-o", tmp_path / "model.onnx")


def test_the_output_may_lie_among_the_games(tmp_path):
    annotate(tmp_path, SCHOLAR)
    assert invoke("annotate", tmp_path, "-o", tmp_path / "out.pgn", "--nodes=2")["games"] == 1
