"""Where a match's games start: a book, or moves drawn from a policy."""

import itertools
import random
from pathlib import Path

import chess
import numpy as np

from crazyengine.encoding.api import board_to_planes, policy_to_moves
from crazyengine.errors import InputError
from crazyengine.inference import POLICY
from crazyengine.rules.boards import parse_fen
from crazyengine.rules.variants import playable_variants, variant_name, variant_of
from crazyengine.search.forest import Evaluator
from DeepCrazyhouse.arena.books import Book
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.progress import log

SAMPLED_PLIES, BOOK_PLIES = 8, 16
_TRIES_FOR_A_NEW_OPENING = 20
_WITHOUT_CHESS960 = ("horde", "racingkings")
_PROBLEMS_SHOWN = 5
_LOOKS_FOR_CHESS960 = 2000  # openings


def sampled_openings(
    count: int, variant: str, network: Evaluator | None, plies: int, seed: int, chess960: bool = False
) -> list[chess.Board]:
    """Openings drawn from a network's policy, or without one from all legal moves. They differ where they can."""
    rng, variants = random.Random(seed), itertools.cycle(playable_variants(variant))
    if chess960 and variant in _WITHOUT_CHESS960:
        raise InputError(f"There is no Chess960 form of {variant}.")

    def draw() -> chess.Board:
        board = next(variants).board_class()
        if chess960 and board.uci_variant not in _WITHOUT_CHESS960:
            board.set_chess960_pos(rng.randrange(960))
            board = parse_fen(board.fen(), variant_of(board), chess960=True)
        while len(board.move_stack) < plies and (moves := list(board.legal_moves)):
            chances = np.ones(len(moves))
            if network:
                logits = network(board_to_planes(board, layout=network.layout.name)[None], [POLICY])[POLICY][0]
                if not np.isfinite(logits).all():
                    raise InputError("The network's output is not a number.")
                moves, chances = policy_to_moves(board, np.exp(logits.astype(float) - logits.max()))
            board.push(rng.choices(moves, chances.tolist())[0])
        return board

    openings: dict[str, chess.Board] = {}
    for _ in range(count * _TRIES_FOR_A_NEW_OPENING):
        if len(openings) < count and not Game(board := draw()).is_over:
            openings.setdefault(f"{board.uci_variant} {board.epd()}", board)
    if not openings:
        raise InputError(f"Every game was over within {plies} half-moves. Use fewer opening plies.")
    return list(itertools.islice(itertools.cycle(openings.values()), count))


def book_openings(
    count: int, variant: str, path: Path, plies: int, seed: int, chess960: bool = False
) -> list[chess.Board]:
    """Different openings of a book in random order. They repeat if it has too few. Bad lines get a warning."""
    playable_variants(variant)  # which refuses xiangqi
    book = Book(variant_name(variant), plies, chess960)
    book.add(path, count, seed)
    random.Random(seed).shuffle(book.entries)
    openings: dict[str, chess.Board] = {}
    for entry in book.entries:
        if len(openings) == count:
            break
        board = book.board(entry)
        if board is not None and any(board.legal_moves) and not Game(board).is_over:
            openings.setdefault(f"{board.uci_variant} {board.epd()}", board)
    if not openings:
        cause = book.problems[0] if book.problems else "A book is PGN, Polyglot, or a FEN on each line."
        raise InputError(f"{path} holds no {variant} opening. {cause}")
    for problem in book.problems[:_PROBLEMS_SHOWN]:
        log.warning("Skipped in the book: %s", problem)
    if len(book.problems) > _PROBLEMS_SHOWN:
        log.warning("%d more entries of %s were skipped.", len(book.problems) - _PROBLEMS_SHOWN, path)
    return list(itertools.islice(itertools.cycle(openings.values()), count))


def has_chess960(book: Path, variant: str) -> bool:
    """Whether a book has Chess960 positions. A large one is judged by a sample."""
    return any(board.chess960 for board in book_openings(_LOOKS_FOR_CHESS960, variant, book, 0, 0))
