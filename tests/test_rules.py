"""The rules, against python-chess and published perft counts."""

import random

import chess
import numpy as np
import pytest

from crazyengine import InputError
from crazyengine.rules.boards import (
    board_from_position,
    move_to_chess,
    parse_fen,
    position_from_board,
    positions_of_game,
)
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.outcome import DRAW, LOSS, ONGOING, WIN, outcome
from crazyengine.rules.perft import perft
from crazyengine.rules.play import mirror_files
from crazyengine.rules.variants import VARIANTS
from random_games import KINDS, OTHER_KINDS, boards_of, comparable, random_game

CHESS = VARIANTS["chess"]
CRAZYHOUSE = VARIANTS["crazyhouse"]
KIWIPETE = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq -"


def our_moves(position):
    moves = np.empty(MAX_MOVES, np.int16)
    count = legal_moves(position, moves)
    return sorted(move_to_chess(int(move), position["chess960"]).uci() for move in moves[:count])


def reference_outcome(board):
    ended = board.outcome()
    if ended is None:
        return DRAW if board.is_fifty_moves() or board.is_repetition() else ONGOING
    if ended.winner is None:
        return DRAW
    return WIN if ended.winner == board.turn else LOSS


def check_game(game):
    # Copies of a board share their past pockets, which python-chess spoils as it looks for a repetition.
    # So one board is used throughout.
    board = game.root().copy()
    for move, position in zip([None, *game.move_stack], positions_of_game(game), strict=True):
        if move:
            board.push(move)
        moves = our_moves(position)
        assert moves == sorted(move.uci() for move in board.legal_moves), board.fen()
        assert comparable(board_from_position(position)) == comparable(board)
        assert outcome(position, len(moves)) == reference_outcome(board), board.fen()


@pytest.mark.parametrize("games", [12, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", KINDS + OTHER_KINDS)
def test_random_games_agree_with_python_chess(kind, games):
    for seed in range(games):
        check_game(random_game(kind, seed, plies=200))


@pytest.mark.parametrize("boards", [400, pytest.param(20_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", VARIANTS)
def test_scattered_endgames_agree_with_python_chess(name, boards):
    """Random games seldom end by a variant's own rule, and hardly ever by insufficient material."""
    rng = random.Random(name)
    results = set()
    for _ in range(boards):
        board = VARIANTS[name].board_class(None)
        kings = {"horde": "k", "antichess": rng.choice(["", "Kk", "KK"])}.get(name, "Kk")
        material = rng.choice(["Bb", "NNBn", "QRBNPqrbnp"])
        symbols = [*kings, *rng.choices(material, k=rng.randrange(5))]
        for square, symbol in zip(rng.sample(chess.SQUARES, 9), symbols, strict=False):
            board.set_piece_at(square, chess.Piece.from_symbol(symbol))
        board.turn = rng.random() < 0.5
        if name == "3check":
            board.remaining_checks = [rng.randint(1, 2), rng.randint(1, 2)]
        # In atomic, python-chess 1.11 calls a board valid although the side that is not to move is in check.
        if not board.is_valid() or board.was_into_check() or board.is_variant_end():
            continue
        moves = list(board.legal_moves) or [chess.Move.null()]
        board.push(rng.choice(moves))
        if board.peek():
            check_game(board)
            results.add(reference_outcome(board))
    assert len(results) > 1


@pytest.mark.parametrize(
    ("variant", "fen", "depth", "nodes"),
    [
        (CHESS, chess.STARTING_FEN, 4, 197_281),
        (CHESS, KIWIPETE, 3, 97_862),
        (CRAZYHOUSE, chess.STARTING_FEN, 4, 197_281),
        pytest.param(CHESS, chess.STARTING_FEN, 5, 4_865_609, marks=pytest.mark.slow),
        pytest.param(CHESS, KIWIPETE, 4, 4_085_603, marks=pytest.mark.slow),
        pytest.param(CRAZYHOUSE, chess.STARTING_FEN, 5, 4_888_832, marks=pytest.mark.slow),
        (CRAZYHOUSE, "3Q~4/1Q~4Q~1/4Q~3/2Q~4R/Q~4Q~2/3Q4/1Q~4Rp/1K1BBNNk[QRBNP] w - - 0 1", 1, 439),
    ],
)
def test_published_move_counts(variant, fen, depth, nodes):
    assert perft(position_from_board(parse_fen(fen, variant)), depth) == nodes


@pytest.mark.parametrize("max_nodes", [100_000, pytest.param(2_000_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "suite", ["tricky", "random", "chess960", "crazyhouse", "3check", "giveaway", "atomic", "horde", "racingkings"]
)
def test_perft_suites(corpus, suite, max_nodes):
    variant = VARIANTS.get(suite.replace("giveaway", "antichess"), CHESS)
    checked = 0
    for line in (corpus / "perft" / f"{suite}.perft").read_text().splitlines():
        word, _, rest = line.partition(" ")
        if word == "epd":
            epd = rest
            position = position_from_board(parse_fen(epd, variant, chess960=True))
        elif word == "perft" and int(rest.split()[1]) <= max_nodes:
            depth, nodes = map(int, rest.split())
            assert perft(position, depth) == nodes, epd
            checked += 1
    assert checked > 5


@pytest.mark.parametrize(
    ("variant", "fen", "expected"),
    [
        (CHESS, "4k3/8/8/8/8/8/8/R3K3 w - - 100 90", DRAW),
        (CRAZYHOUSE, "4k3/8/8/8/8/8/8/R3K3[] w - - 100 90", ONGOING),
        (CHESS, "4k3/8/8/8/8/8/8/B1B1K3 w", DRAW),
        (CHESS, "4k3/8/8/8/8/8/8/BB2K3 w", ONGOING),
        (CRAZYHOUSE, "4k3/8/8/8/8/8/8/4K3[n] w", DRAW),
        (CRAZYHOUSE, "4k3/8/8/8/8/8/8/4K3[p] w", ONGOING),
    ],
)
def test_draw_rules(variant, fen, expected):
    board = parse_fen(fen, variant)
    assert outcome(position_from_board(board)[0], board.legal_moves.count()) == expected == reference_outcome(board)


def test_mirroring_agrees_with_python_chess():
    game = random_game("crazyhouse", 1, plies=200)
    pairs = zip(boards_of(game), positions_of_game(game), strict=True)
    without_castling = [(board, position) for board, position in pairs if not board.castling_rights]
    assert without_castling
    for board, position in without_castling:
        mirror_files(position)
        board.apply_transform(chess.flip_horizontal)
        assert comparable(board_from_position(position)) == comparable(board)


@pytest.mark.parametrize("pocket", ["[Pq]", " [Pq]", "/Pq"])
def test_pocket_spellings(pocket):
    assert parse_fen(f"4k3/8/8/8/8/8/8/4K3{pocket} w - -", CRAZYHOUSE).fen() == "4k3/8/8/8/8/8/8/4K3[Pq] w - - 0 1"


@pytest.mark.parametrize(
    ("fen", "cause"),
    [
        ("", "Bad FEN"),
        ("8/8 w", "Bad FEN"),
        ("8/8/8/8/8/8/8/4K3[-] w - -", "one king"),
        ("P3k3/8/8/8/8/8/8/4K3 w - -", "back rank"),
        ("4k3/8/8/8/8/8/4R3/4K3 w - -", "in check"),
        ("4k3/8/8/8/8/8/8/4K3[K] w - -", "pockets"),
        (f"4k3/8/8/8/8/8/8/4K3[{'P' * 200}] w - -", "pockets"),
    ],
)
def test_positions_that_kernels_cannot_play_are_refused(fen, cause):
    with pytest.raises(InputError, match=cause):
        parse_fen(fen, CRAZYHOUSE)
