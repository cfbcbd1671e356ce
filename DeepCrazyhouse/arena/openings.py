"""Where a match's games start: a book, or moves drawn from a policy."""

import functools
import itertools
import random
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import chess
import numpy as np

from crazyengine.encoding.api import board_to_planes, policy_to_moves
from crazyengine.errors import InputError
from crazyengine.inference import POLICY
from crazyengine.rules.boards import parse_fen
from crazyengine.rules.variants import playable, variant_of
from crazyengine.search.forest import Evaluator
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.data.dump import pgn_games
from DeepCrazyhouse.data.pgn.chunks import Chunk, read_chunks
from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.pgn.reader import read_chunk
from DeepCrazyhouse.data.pgn.sources import find_sources
from DeepCrazyhouse.data.pgn.tags import decode_text

SAMPLED_PLIES, BOOK_PLIES = 8, 16
_TRIES_FOR_A_NEW_OPENING = 20
_WITHOUT_CHESS960 = ("horde", "racingkings")
_BOOK_BYTES = 8 << 20  # of a PGN book; the rest is not read


def sampled_openings(
    count: int, variant: str, network: Evaluator | None, plies: int, seed: int, chess960: bool = False
) -> list[chess.Board]:
    """Openings drawn from a network's policy, or without one from all legal moves. They differ where they can."""
    rng, variants = random.Random(seed), itertools.cycle(playable(variant))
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


def _epd_entries(text: str, path: Path, variant: str, chess960: bool) -> Iterator[Callable[[], chess.Board]]:
    rules, *others = playable(variant)
    if others:
        raise InputError(f"The FENs of {path} do not say their variant. Name one with --variant, or use a PGN book.")

    def read(number: int, fields: list[str]) -> chess.Board:
        counters = list(itertools.takewhile(re.compile(r"[+\d]+").fullmatch, fields[4:7]))  # three-check has a third
        try:
            return parse_fen(" ".join(fields[:4] + counters), rules, chess960)
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None

    for number, line in enumerate(text.splitlines(), 1):
        if (fields := line.partition(";")[0].split()) and not fields[0].startswith("#"):
            yield functools.partial(read, number, fields)


def _pgn_entries(text: bytes, variant: str, plies: int) -> Iterator[Callable[[], chess.Board]]:
    games = read_chunk(Chunk(text, False), variant, Filters(keep_unfinished=True)).games

    def read(row: int) -> chess.Board:
        (game,) = pgn_games(games.select(np.array([row])))
        board = game.board()
        for move in itertools.islice(game.mainline_moves(), plies):
            board.push(move)
        return board

    return (functools.partial(read, row) for row in range(len(games)))


def book_openings(
    count: int, variant: str, path: Path, plies: int, seed: int, chess960: bool = False
) -> list[chess.Board]:
    """Different openings of an EPD or PGN book in random order. They repeat if the book has too few."""
    source, _ = find_sources([path])[0], playable(variant)
    if {".epd", ".fen"} & {suffix.lower() for suffix in Path(source.name).suffixes}:
        entries = list(_epd_entries(decode_text(b"".join(source.blocks())), path, variant, chess960))
    else:
        entries = list(_pgn_entries(next(read_chunks(source, _BOOK_BYTES)).text, variant, plies))
    random.Random(seed).shuffle(entries)
    openings: dict[str, chess.Board] = {}
    for entry in entries:
        if len(openings) < count and any((board := entry()).legal_moves) and not Game(board).is_over:
            openings.setdefault(board.epd(), board)
    if not openings:
        raise InputError(f"{path} holds no {variant} opening. A book is a PGN file, or FENs in a file named .epd.")
    return list(itertools.islice(itertools.cycle(openings.values()), count))
