"""Variants beyond those of Lichess, against pyffish."""

import copy
import io
import pickle
import subprocess
import sys

import chess
import chess.pgn
import numpy as np
import pyffish
import pytest

from crazyengine import InputError, find_variant
from crazyengine.kinds import find_layout
from crazyengine.rules.boards import positions_of_game
from crazyengine.rules.ini.sections import built_in_names, names_in_scope, read_sections
from crazyengine.rules.variants import VARIANTS, is_designed, nearest_of_lichess
from crazyengine.sparse.move_features import GROUPS_OF_SLOTS
from designed_variants import HILLHOUSE, first_disagreement, from_text, mixtures, random_board

BUILT_IN = [name for name in built_in_names() if is_designed(name)]


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_variants_agree_with_pyffish(name):
    variant = find_variant(name)
    assert variant.board_class.starting_fen.split()[0] == pyffish.start_fen(name).split()[0]
    assert first_disagreement(variant, seed=0, max_plies=80) is None


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 100), marks=pytest.mark.slow)])
def test_mixtures_of_keys_agree_with_pyffish(seeds, tmp_path):
    compared = 0
    for text, variant in mixtures(seeds, tmp_path):
        pyffish.load_variant_config(text)
        assert first_disagreement(variant, seed=0) is None, text
        compared += 1
    assert compared > len(seeds) / 2


@pytest.mark.slow
def test_the_variants_of_fairy_stockfishs_file_agree_with_pyffish(corpus):
    file = corpus / "variants" / "variants.ini"
    pyffish.load_variant_config(file.read_text("utf-8"))
    names = names_in_scope(read_sections(file))
    assert len(names) >= 30
    for name in names:
        assert first_disagreement(find_variant(f"{file}:{name}"), seed=1) is None, name


def test_a_game_of_any_mixture_survives_fen_pgn_and_undoing(tmp_path):
    for text, variant in mixtures(range(200, 215), tmp_path):
        board = random_board(variant, seed=0)
        read = chess.pgn.read_game(io.StringIO(str(chess.pgn.Game.from_board(board))))
        assert not read.errors
        assert list(read.mainline_moves()) == board.move_stack, text
        for twin in (copy.deepcopy(board), pickle.loads(pickle.dumps(board)), variant.board_class(board.fen())):
            assert twin.fen() == board.fen()
            assert list(twin.legal_moves) == list(board.legal_moves)
        while board.move_stack:
            board.pop()
        assert board.fen() == variant.board_class.starting_fen


def test_the_features_of_any_mixture_stay_within_their_tables(tmp_path):
    for text, variant in mixtures(range(300, 340), tmp_path):
        layout = find_layout(None, variant.name)
        rows = layout.encode(positions_of_game(random_board(variant, seed=0)))
        assert 0 < rows[:, : layout.position_slots].max() < layout.position_rows, text
        of_moves = rows[:, layout.position_slots :].reshape(-1, len(layout.move_slots))
        for column, slot in enumerate(layout.move_slots):
            allowed = [0]
            for group in GROUPS_OF_SLOTS[slot] & layout.groups:
                allowed += range(
                    layout.first_rows[group.number], layout.first_rows[group.number] + np.prod(group.shape)
                )
            assert np.isin(of_moves[:, column], allowed).all(), text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[x:chess]\nmaxFile = 10", "maxFile = 10 is not supported, since the board must be 8x8"),
        ("[x:chess]\nwallingRule = duck", "the key wallingRule is not supported"),
        ("[x:chess]\nmustcapture = true", r"\(but mustCapture is\)"),
        ("[x:chess]\nmustCapture = yes", "mustCapture must be"),
        ("[x:makruk]", "its parent makruk"),
        ("[x:y]\n[y:x]", "parent"),
        ("[x:chess]\n[x:chess]", "defines it twice"),
        ("[x:chess]\nmustCapture", "line 2"),
        ("[x:chess]\nstartFen = 8/8/8/8/8/8/8/KK5k w - - 0 1", "each side needs one king"),
        ("[x:chess]\nflagRegionWhite = *1\nflagRegionBlack = *8", "over in the start position"),
        ("[x:extinction]\nextinctionValue = none", "cannot end with a winner"),
        ("[y:chess]", "variant in .* 'x'"),
        ("1. e4 e5", "defines no variant"),
    ],
)
def test_a_refusal_names_its_cause(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        from_text(text, tmp_path, "x")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_name_holds_the_rules_however_they_are_written(encoding, tmp_path):
    file = tmp_path / "mine.ini"
    text = "# Café\n[hillhouse:kingofthehill]\npocketSize = 5\n pieceDrops=true\ncapturesToHand = true ; as usual\n"
    fen = "startFen = rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR[] w KQkq - 0 1"
    file.write_text(text + fen, encoding, newline="\r\n")
    assert find_variant(f"{file}:hillhouse") is from_text(HILLHOUSE, tmp_path)


def test_a_stored_name_never_changes_and_needs_no_file(tmp_path):
    name = (
        "hillhouse (startFen = rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR[] w KQkq - 0 1; pieceDrops = true; "
        "capturesToHand = true; flagPieceWhite = k; flagPieceBlack = k; flagRegionWhite = d4 e4 d5 e5; "
        "flagRegionBlack = d4 e4 d5 e5)"
    )
    variant = from_text(HILLHOUSE, tmp_path)
    assert variant.name == name
    script = "import sys, crazyengine; print(crazyengine.find_variant(sys.argv[1]).code)"
    assert int(subprocess.check_output([sys.executable, "-c", script, name])) == variant.code


@pytest.mark.parametrize(
    ("name", "nearest"),
    [*((name, name) for name in VARIANTS), ("5check", "3check"), ("loop", "crazyhouse"), ("losers", "antichess")],
)
def test_the_nearest_variant_of_lichess(name, nearest):
    assert nearest_of_lichess(find_variant(name)).name == nearest
