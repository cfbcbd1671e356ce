"""From PGN to the page's tree and back."""

import io
import random

import chess.pgn
import pytest

from DeepCrazyhouse.data.pgn.documents import set_comments, set_starting_comments
from DeepCrazyhouse.web.files import MAX_GAMES, VariantChoice, open_text
from DeepCrazyhouse.web.studies import Study, game_of, pgn_of
from game_trees import movetext_of, tree_of
from random_games import KINDS, random_game


def opened(text, **options):
    return open_text(text.encode(), VariantChoice(), **options)


def downloaded(fields):
    study = Study(**fields)
    game = chess.pgn.read_game(io.StringIO(pgn_of(game_of(study), study.tags)))
    assert not game.errors
    return game


def random_tree(kind, seed):
    rng = random.Random(seed)
    game = chess.pgn.Game.from_board(random_game(kind, seed, plies=10))
    nodes = [game, *game.mainline()]
    for _ in range(40):
        parent = rng.choice(nodes)
        if moves := list(parent.board().legal_moves):
            node = parent.add_variation(rng.choice(moves), nags=rng.sample(range(1, 20), rng.randrange(3)))
            set_comments(
                node, rng.choice([[], ["Réti (1-0); 100%"], ["a [%clk 0:01:02.5] b [%eval #-2] [%cal Ga1a2]"]])
            )
            if node.starts_variation() and rng.random() < 0.3:
                set_starting_comments(node, ["Better is"])
            nodes.append(node)
    return game


@pytest.mark.parametrize("kind", KINDS)
def test_a_download_is_the_tree_that_was_opened_here_and_in_python_chess(kind):
    game = random_tree(kind, seed=1)
    study = opened(str(game))["study"]
    again = downloaded(study)
    assert tree_of(again) == tree_of(game)
    assert opened(str(again))["study"]["nodes"] == study["nodes"]


def test_an_edited_comment_keeps_its_commands_and_no_text_forges_pgn():
    study = opened('[My-Tag "a"]\n\n1. e4 {Old [%clk 0:01:00] [%eval 0.3]} 1-0')["study"]
    assert [study["nodes"][1][key] for key in ("text", "clock", "score")] == ["Old", 60, "+0.30"]
    study["nodes"][1]["text"] = 'New} e5\n\n[Event "x"]'
    study["tags"] |= {"White": 'a"]\n[Black "b', "Bad name": "x"}
    game = downloaded(study)
    assert movetext_of(game) == '1. e4 { New) e5 [Event "x"] [%clk 0:01:00] [%eval 0.3] } 1-0'
    assert (game.headers["Black"], game.headers["My-Tag"]) == ("?", "a")


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("1. e4 -- 2. d4 (2. Nf3 Z0) 1-0", "1. e4 -- 2. d4 ( 2. Nf3 -- ) 1-0"),
        ("1. e4 e5 (1... c5 2. Nf9 d6 {x}) 2. Nf3 *", "1. e4 e5 ( 1... c5 { Not playable: Nf9 d6 x } ) 2. Nf3 *"),
        ("1. e4 (1. e5 (1. a3)) (1. d4) e5 *", "1. e4 { Not playable: 1. e5 ( 1. a3 ) } ( 1. d4 ) 1... e5 *"),
    ],
)
def test_null_moves_are_kept_and_so_is_a_faulty_variation_as_a_comment(written, read):
    file = opened(written)
    assert movetext_of(downloaded(file["study"])) == read
    assert ("cannot be played" in file["remark"]) == ("Not playable" in read)


def test_the_list_has_the_files_numbers_and_the_names_of_chapters():
    file = opened('[White "A"]\n\n1. e5 *\n\n[Event "E"]\n[ChapterName "Traps"]\n\n1. e4 *\n\n[Event "Empty"]\n\n*')
    assert [(game["title"], bool(game["pgn"])) for game in file["games"]] == [
        ("1. A – ?", False),
        ("2. Traps", True),
        ("3. Empty", True),
    ]
    assert (file["first"], file["remark"][:21]) == (1, "Game 1 cannot be read")


def test_of_a_long_file_the_first_whole_games_are_opened():
    game = '[Event "E"]\n\n1. e4 e5 *\n\n'
    assert len(opened(game * 200)["games"]) == MAX_GAMES
    assert opened(game * 2 + game[:-7], is_cut=True)["remark"] == "Only the first 2 games were opened."


def test_real_annotated_games_keep_their_trees(corpus):
    text = (corpus / "pgn-public/python-chess/kasparov-deep-blue-1997.pgn").read_bytes()
    assert open_text(text, VariantChoice("crazyhouse"))["study"]["start"]["variant"] == "chess"
    for name in ("anastasian-lewis", "nepomniachtchi-liren-game1"):
        text = (corpus / f"pgn-public/python-chess/{name}.pgn").read_text("utf-8")
        assert tree_of(downloaded(opened(text)["study"])) == tree_of(chess.pgn.read_game(io.StringIO(text)))
