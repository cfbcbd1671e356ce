"""The openings from which a match's games start: lines sampled from a policy, or the entries of a book."""

import itertools
import random
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import chess
import numpy as np

from crazyengine.errors import InputError
from crazyengine.evaluation.boards import evaluate_board
from crazyengine.interfaces import Evaluator
from crazyengine.rules.boards import parse_fen
from crazyengine.rules.lookup import playable_variants, variant_name
from crazyengine.rules.variants import Variant
from DeepCrazyhouse.arena.books.reader import read_book
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.progress import log, progress_bar

SAMPLED_PLIES = 8
BOOK_PLIES = 16

_TRIES_PER_OPENING = 20
_TEMPERATURES = (1, 1.5, 2.5)  # A policy that knows few lines gets the next one.
_MAX_CACHED_PLIES = 16  # Longer lines hardly ever repeat, so their policies would only take up memory.
_MAX_PROBLEMS_SHOWN = 5
_CHESS960_SAMPLE_SIZE = 2000


class _SampledLine(NamedTuple):
    """What identifies a line of play. A position alone would not do, since a network also sees the last moves."""

    variant: str
    chess960_number: int | None  # The number of the Chess960 start position, or None for the usual one.
    moves: tuple[chess.Move, ...] = ()


class _MoveDistribution(NamedTuple):
    moves: list[chess.Move]
    cumulative_weights: list[float]


class _LineSampler:
    """Draws lines from a network's policy, or without a network from all legal moves alike.

    A good network keeps choosing the same few lines, so most draws repeat an earlier one. The policy after each line is
    therefore cached, and a board is set up only for a line that is new.
    """

    def __init__(self, network: Evaluator | None, seed: int, chess960: bool, temperature: float) -> None:
        self._network = network
        self._temperature = temperature
        self._rng = random.Random(seed)
        self._chess960 = chess960
        self._distributions: dict[_SampledLine, _MoveDistribution] = {}
        self._drawn_lines: set[_SampledLine] = set()

    def draw(self, variant: Variant, plies: int) -> chess.Board | None:
        """The board after `plies` half-moves, or fewer if the game ends. A line that was drawn before gives None."""
        is_chess960 = self._chess960 and variant.has_chess960
        chess960_number = self._rng.randrange(960) if is_chess960 else None
        line = _SampledLine(variant=variant.name, chess960_number=chess960_number)
        board = None
        for ply in range(plies):
            distribution = self._distributions.get(line)
            if distribution is None:
                board = _play_up_to(line, variant, board)
                distribution = self._move_distribution(board)
                if ply < _MAX_CACHED_PLIES:
                    self._distributions[line] = distribution
            if not distribution.moves:
                break
            (move,) = self._rng.choices(distribution.moves, cum_weights=distribution.cumulative_weights)
            line = line._replace(moves=(*line.moves, move))
        if line in self._drawn_lines:
            return None
        self._drawn_lines.add(line)
        return _play_up_to(line, variant, board)

    def _move_distribution(self, board: chess.Board) -> _MoveDistribution:
        if self._network is None or not any(board.legal_moves):
            moves = list(board.legal_moves)
            weights = np.ones(len(moves))
        else:
            _, moves, weights = evaluate_board(self._network, board)
            weights **= 1 / self._temperature
        return _MoveDistribution(moves=moves, cumulative_weights=list(itertools.accumulate(weights.tolist())))


def _play_up_to(line: _SampledLine, variant: Variant, board: chess.Board | None) -> chess.Board:
    """The board at the end of a line. A `board` that already has the first moves of the line is played on."""
    if board is None:
        board = variant.board_class()
        if line.chess960_number is not None:
            board.set_chess960_pos(line.chess960_number)
            board = parse_fen(board.fen(), variant, chess960=True)
    for move in line.moves[len(board.move_stack) :]:
        board.push(move)
    return board


def sampled_openings(
    count: int, variant: str, network: Evaluator | None, plies: int, seed: int, chess960: bool = False
) -> list[chess.Board]:
    """Draw `count` openings from a network's policy, or without a network from all legal moves alike.

    They end in different positions, and repeat only if even a flattened policy gives too few. With the variant `all`,
    the variants take turns.
    """
    variants = playable_variants(variant)
    if chess960 and not variants[0].has_chess960:
        raise InputError(f"There is no Chess960 form of {variants[0].short_name}.")
    samplers = [_LineSampler(network, seed, chess960, temperature) for temperature in _TEMPERATURES]
    variants_of_tries = itertools.islice(itertools.cycle(variants), count * _TRIES_PER_OPENING)
    openings: dict[str, chess.Board] = {}
    with progress_bar("drawing openings", total=count, unit=" openings", leave=False, delay=1) as bar:
        for sampler, variant_of_try in itertools.product(samplers, variants_of_tries):
            board = sampler.draw(variant_of_try, plies)
            if board is not None and _add_if_new(openings, board):
                bar.update()
            if len(openings) == count:
                break
    if not openings:
        raise InputError(f"Every game was over within {plies} half-moves. Use fewer opening plies.")
    return _repeat_up_to(openings.values(), count)


def book_openings(
    count: int, variant: str, path: Path, plies: int, seed: int, chess960: bool = False
) -> list[chess.Board]:
    """Take `count` different openings from a book in random order. They repeat only if the book has too few.

    Bad entries get a warning. Raises InputError if the book has no usable opening.
    """
    playable_variants(variant)  # This refuses xiangqi.
    book = read_book(path, variant_name(variant), plies=plies, chess960=chess960, polyglot_lines=count, seed=seed)
    random.Random(seed).shuffle(book.entries)
    openings: dict[str, chess.Board] = {}
    for entry in book.entries:
        if len(openings) == count:
            break
        board = book.board(entry)
        # A `Game` judges only positions that a move has led to, so a FEN of a mate must be caught here.
        if board is not None and any(board.legal_moves):
            _add_if_new(openings, board)
    if not openings:
        cause = book.problems[0] if book.problems else "A book is PGN, Polyglot, or a FEN on each line."
        raise InputError(f"{path} holds no {variant} opening. {cause}")
    for problem in book.problems[:_MAX_PROBLEMS_SHOWN]:
        log.warning("Skipped in the book: %s", problem)
    if len(book.problems) > _MAX_PROBLEMS_SHOWN:
        log.warning("%d more entries of %s were skipped.", len(book.problems) - _MAX_PROBLEMS_SHOWN, path)
    return _repeat_up_to(openings.values(), count)


def without_repeats(openings: Iterable[chess.Board]) -> list[chess.Board]:
    """Return each of the openings that `sampled_openings` or `book_openings` gave only once."""
    return list({id(board): board for board in openings}.values())


def has_chess960(book: Path, variant: str) -> bool:
    """Whether a book has Chess960 positions. A large book is judged by a sample."""
    sample = book_openings(_CHESS960_SAMPLE_SIZE, variant, book, plies=0, seed=0)
    return any(board.chess960 for board in sample)


def _add_if_new(openings: dict[str, chess.Board], board: chess.Board) -> bool:
    """Add an opening unless its game is over or another opening ends in the same position. Returns whether it did."""
    position = f"{board.uci_variant} {board.epd()}"
    if position in openings or Game(board).is_over:
        return False
    openings[position] = board
    return True


def _repeat_up_to(openings: Iterable[chess.Board], count: int) -> list[chess.Board]:
    return list(itertools.islice(itertools.cycle(openings), count))
