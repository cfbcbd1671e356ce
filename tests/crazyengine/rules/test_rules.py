"""The rules, against python-chess and published perft counts."""

import itertools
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
from DeepCrazyhouse.arena.game import Game, outcome_of
from DeepCrazyhouse.web.positions import view_of
from random_games import KINDS, OTHER_KINDS, boards_of, comparable, random_game

CHESS = VARIANTS["chess"]
CRAZYHOUSE = VARIANTS["crazyhouse"]
KIWIPETE = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq -"


def our_moves(position):
    moves = np.empty(MAX_MOVES, np.int16)
    count = legal_moves(position, moves)
    return sorted(move_to_chess(int(move), position["chess960"]).uci() for move in moves[:count])


def is_locked_pawn(board, square):
    color = board.color_at(square)
    ahead = square + (8 if color == chess.WHITE else -8)
    can_capture = board.attacks(square) & board.pieces(chess.PAWN, not color)
    return all(board.piece_type_at(each) == chess.PAWN for each in (square, ahead)) and not can_capture


def is_closed_on_lichess(board):
    """Lichess's draws with locked pawns, which python-chess lacks, stated piece by piece."""
    if board.uci_variant not in ("atomic", "antichess") or not board.pawns or board.has_legal_en_passant():
        return False
    bishops = list(chess.SquareSet(board.bishops))
    kings = board.kings if board.uci_variant == "atomic" else 0
    others = list(chess.SquareSet(board.occupied & ~kings & ~board.bishops))
    if not all(is_locked_pawn(board, square) for square in others):
        return False
    owners = {board.color_at(square) for square in bishops}
    if (len(owners) == 2) != (board.uci_variant == "antichess"):
        return False
    for bishop, other in itertools.product(bishops, bishops + others):
        are_enemies = board.color_at(bishop) != board.color_at(other)
        on_one_color = chess.square_manhattan_distance(bishop, other) % 2 == 0
        if (are_enemies and on_one_color) or (other in bishops and not are_enemies and not on_one_color):
            return False
    return True


def reference_outcome(board):
    ended = board.outcome()
    if ended is None and is_closed_on_lichess(board):
        return DRAW
    if board.uci_variant == "crazyhouse" and any(board.legal_moves):
        ended = None  # Lichess knows no insufficient material there.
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
        if name == "crazyhouse":
            board.pockets[board.turn].add(rng.choice([chess.KNIGHT, chess.QUEEN]))
        # In atomic, python-chess 1.11 calls a board valid although the side that is not to move is in check.
        if not board.is_valid() or board.was_into_check() or board.is_variant_end():
            continue
        moves = list(board.legal_moves) or [chess.Move.null()]
        if name == "crazyhouse":  # It has always enough material, so its endings must be sought.
            moves = [move for move in moves if board.san(move).endswith("#")] or moves
        board.push(rng.choice(moves))
        if board.peek():
            check_game(board)
            results.add(reference_outcome(board))
            assert Game(board).is_over == (reference_outcome(board) != ONGOING)
    assert len(results) > 1


@pytest.mark.parametrize("name", ["atomic", "antichess"])
def test_scattered_locked_pawns_are_judged_as_on_lichess(name):
    rng = random.Random(name)
    results = []
    for _ in range(1500):
        board = VARIANTS[name].board_class(None)
        for square in rng.sample(range(chess.A2, chess.A7), rng.randint(1, 2)):
            board.set_piece_at(square, chess.Piece.from_symbol("P"))
            board.set_piece_at(square + 8, chess.Piece.from_symbol(rng.choice("pppppPb")))
        symbols = ("Kk" if name == "atomic" else "") + rng.choice(["", "B", "b", "BB", "Bb", "Bb", "Bbb", "Bn"])
        for square, symbol in zip(rng.sample(list(~chess.SquareSet(board.occupied)), 5), symbols, strict=False):
            board.set_piece_at(square, chess.Piece.from_symbol(symbol))
        board.turn = rng.random() < 0.5
        if board.is_valid() and not board.was_into_check():
            check_game(board)
            assert (outcome_of(board) is None) == (reference_outcome(board) == ONGOING)
            results.append(is_closed_on_lichess(board))
    assert 10 < sum(results) < len(results) / 2


@pytest.mark.parametrize(
    ("name", "fen", "move", "ending"),
    [
        ("atomic", "4k3/8/8/p7/8/P7/8/3BK3 w", "a3a4", "insufficient material"),
        ("atomic", "4k3/8/8/p7/8/P7/8/4K3 w", "a3a4", "insufficient material"),
        ("atomic", "4k3/8/8/p7/8/P7/8/2B1K3 w", "a3a4", ""),  # The bishop reaches the pawn.
        ("atomic", "4k3/8/8/p7/8/8/P7/3BK3 w", "a2a3", ""),
        ("atomic", "4k3/8/8/1p6/p7/P7/1P6/7K w", "b2b4", ""),  # Black may take en passant.
        ("antichess", "8/8/8/8/1p6/8/1P6/1B5b w", "b2b3", ""),
        ("antichess", "8/8/8/8/1p6/8/1P6/1B4b1 w", "b2b3", "insufficient material"),
        ("chess", "4k3/8/8/p7/8/P7/8/3BK3 w", "a3a4", ""),
        ("chess", "4k3/8/8/8/8/8/8/3NK3 w", "e1e2", "insufficient material"),
        ("crazyhouse", "4k3/8/8/8/8/8/8/3NK3 w", "e1e2", ""),
        ("crazyhouse", "k7/2K5/8/8/1N6/8/8/8 w", "b4c6", "stalemate"),
    ],
)
def test_the_engine_the_referee_and_the_page_agree_on_too_little_material(name, fen, move, ending):
    board = parse_fen(fen, VARIANTS[name])
    board.push_uci(move)
    assert outcome(positions_of_game(board)[-1], board.legal_moves.count()) == (DRAW if ending else ONGOING)
    assert Game(board).termination == ending
    view = view_of(parse_fen(board.fen(), VARIANTS[name]))
    assert (view["result"], view["ending"]) == ("1/2-1/2" if ending else "*", ending)
    assert view["white"]["can_win"] == (ending != "insufficient material")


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
        (CRAZYHOUSE, "4k3/8/8/8/8/8/8/4K3[n] w", ONGOING),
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
