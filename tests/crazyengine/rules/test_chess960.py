"""Telling stale castling rights from those of Chess960 in a FEN that does not say which it is."""

import random

import chess
import pytest

from crazyengine.rules.boards import parse_fen
from crazyengine.rules.variants import VARIANTS

PAWNS = "pppppppp/8/8/8/8/PPPPPPPP"


@pytest.mark.parametrize("variant", ["chess", "crazyhouse"])
@pytest.mark.parametrize(
    ("black", "white", "written", "left"),
    [
        ("r3k2r", "1R2K2R", "KQkq", "Kkq"),
        ("r3k2r", "R4K1R", "KQkq", "kq"),
        ("r3k2r", "3R1K1R", "KQkq", "kq"),
        ("1r2k2r", "1R2K2R", "KQkq", "Kk"),
        ("r4k1r", "R4K1R", "KQkq", "-"),
        ("r4rk1", "R4RK1", "KQkq", "-"),
        ("r4rk1", "R4RK1", "Qq", "-"),
        ("2kr3r", "2RQRBK1", "KQkq", "-"),
        ("rnbqkbr1", "RNBQKBNR", "KQkq", "KQq"),
        ("4k3", "4K1R1", "K", "-"),
    ],
)
def test_a_stale_right_is_dropped(variant, black, white, written, left):
    board = parse_fen(f"{black}/{PAWNS}/{white} w {written} - 0 9", VARIANTS[variant])
    assert not board.chess960
    assert board.fen().split()[2] == left


def test_every_chess960_start_keeps_its_rights():
    rng = random.Random(0)
    for number in range(960):
        white = chess.Board.from_chess960_pos(number).board_fen()[-8:]
        for black in (white.lower(), chess.Board.from_chess960_pos(rng.randrange(960)).board_fen()[:8]):
            board = parse_fen(f"{black}/{PAWNS}/{white} w KQkq - 0 1", VARIANTS["chess"])
            assert board.clean_castling_rights() == board.rooks


@pytest.mark.parametrize(
    ("fen", "chess960"),
    [
        (f"1r2k2r/{PAWNS}/1R2K2R w HBhb - 0 9", False),
        (f"r3k2r/{PAWNS}/1R2K2R w KQkq - 0 9", True),
        ("bqnb1rkr/pp3ppp/3ppn2/2p5/5P2/P2P4/NPP1P1PP/BQ1BNRKR w KQkq - 2 9", False),
    ],
)
def test_chess960_in_the_middle_of_a_game_keeps_its_rights(fen, chess960):
    board = parse_fen(fen, VARIANTS["chess"], chess960)
    assert board.chess960
    assert board.clean_castling_rights() == board.rooks
