"""`annotate`, whose output is read back by python-chess."""

import gzip

import chess.pgn
import pytest

from crazyengine import InputError
from crazyengine.jit.cache import cache_root
from DeepCrazyhouse.analysis.pgn_documents import comments_of
from driving import invoke, read_games, stored_games, uci_moves

SCHOLAR = """[Event "Café \\"Zug\\""]
[White "Ann"]
[Black "Bo"]
[Result "1-0"]
[Annotator "Ann"]

{Before it all.} 1. e4 {[%clk 0:01:00] Best by test.} e5 (1... c5 {Sicilian} 2. Nf3 (2. c3)) 2. Bc4! ; the bishop

Nc6 3. Qh5 Nf6 4. Qxf7# 1-0
"""
UNTAGGED_CRAZYHOUSE = "1. e4 d5 2. exd5 Qxd5 3. P@e4 Qxe4+ 0-1\n"
ILLEGAL = '[White "Cy"]\n\n1. e4 {mine} e5 2. Ke3 1-0\n'
SHOGI = '[Variant "Shogi"]\n\n1. e4 1-0\n'
CACHE = cache_root()


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(CACHE))


def annotate(folder, content, *options, name="in.pgn"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    result = invoke("annotate", folder / name, "-o", folder / "out.pgn", "--nodes=300", *options)
    return result, (folder / "out.pgn").read_text("utf-8")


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
    assert f"Blunder. {better.san()} was best." in " ".join(" ".join(comments_of(blunder)).split())
    assert not any(better.board().san(move).endswith("#") for move in better.board().legal_moves)


def test_annotating_again_adds_nothing_twice(tmp_path):
    _, once = annotate(tmp_path, SCHOLAR)
    _, twice = annotate(tmp_path, once)
    assert sorted(twice.replace("{", "").replace("}", "").split()) == sorted(
        once.replace("{", "").replace("}", "").split()
    )


def test_each_game_gets_its_variants_network_and_a_bad_one_is_copied(tmp_path, caplog):
    result, text = annotate(tmp_path, "\n".join([UNTAGGED_CRAZYHOUSE, ILLEGAL, SHOGI, SCHOLAR]))
    assert (result["games"], result["skipped"]) == (2, 2)
    assert ILLEGAL in text and SHOGI in text
    assert "Game 2 is copied as it is: illegal san: 'Ke3'" in caplog.text
    assert uci_moves(read_games(text)[0]) == "e2e4 d7d5 e4d5 d8d5 P@e4 d5e4"
    invoke("convert", tmp_path / "out.pgn", "-o", tmp_path / "data", "--variant=crazyhouse")
    assert stored_games(tmp_path / "data")[0].next().eval() == read_games(text)[0].next().eval()

    result, _ = annotate(
        tmp_path, UNTAGGED_CRAZYHOUSE + '[Variant "Standard"]\n' + SCHOLAR, "--model=bundled", "--nodes=5"
    )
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
