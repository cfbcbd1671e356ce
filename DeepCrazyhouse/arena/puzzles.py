"""Measuring a model by the share of puzzles that its search solves."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypedDict

from crazyengine.cores import usable_cores
from crazyengine.errors import InputError
from crazyengine.rules.lookup import playable_variants
from DeepCrazyhouse.arena.books.puzzle_files import Puzzle, read_puzzles
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.arena.players import ModelPlayer, PlayerSpec
from DeepCrazyhouse.progress import log, progress_bar

_BATCH_SIZE = 32
_GROUPS_READ_AHEAD_PER_WORKER = 8
_RATING_BAND_WIDTH = 400


class PuzzleScore(TypedDict):
    puzzles: int
    solved: int
    accuracy: float


class PuzzlesResult(PuzzleScore):
    """The score on all puzzles, and on those of each theme and each band of ratings."""

    skipped: int  # The number of rows that could not be read.
    themes: dict[str, PuzzleScore]
    ratings: dict[str, PuzzleScore]  # A band is named by its lowest rating.


def _score(counts: Counter[bool]) -> PuzzleScore:
    """Return the score of puzzles that are counted by whether they were solved."""
    return PuzzleScore(puzzles=counts.total(), solved=counts[True], accuracy=counts[True] / counts.total())


def solve_puzzles(
    model: Path, path: Path, nodes: int, limit: int | None = None, theme: str | None = None, layout: str | None = None
) -> PuzzlesResult:
    """Try up to `limit` puzzles of a file, with `nodes` nodes for each move. Raises InputError if it has none."""
    spec = PlayerSpec(str(model), nodes, layout=layout)
    skipped: list[str] = []
    puzzles = read_puzzles(path, playable_variants(spec.network.layout.variant), skipped)
    if theme is not None:
        puzzles = (puzzle for puzzle in puzzles if theme in puzzle.themes)

    overall: Counter[bool] = Counter()
    by_theme: dict[str, Counter[bool]] = defaultdict(Counter)
    by_rating: dict[int, Counter[bool]] = defaultdict(Counter)
    with progress_bar("solving", total=limit, unit=" puzzles", leave=False) as bar:
        for puzzle, is_solved in _solve_in_parallel(spec, itertools.islice(puzzles, limit)):
            overall[is_solved] += 1
            for name in puzzle.themes:
                by_theme[name][is_solved] += 1
            if puzzle.rating is not None:
                band = puzzle.rating - puzzle.rating % _RATING_BAND_WIDTH
                by_rating[band][is_solved] += 1
            bar.update()

    if not overall:
        wanted = f"{theme} puzzle" if theme else "puzzle"
        cause = f" {skipped[0]}" if skipped else ""
        raise InputError(f"{path} holds no {wanted}.{cause}")
    if skipped:
        log.warning("%d rows were skipped. The first: %s", len(skipped), skipped[0])
    return {
        **_score(overall),
        "skipped": len(skipped),
        "themes": {name: _score(by_theme[name]) for name in sorted(by_theme)},
        "ratings": {str(band): _score(by_rating[band]) for band in sorted(by_rating)},
    }


def _solve_in_parallel(spec: PlayerSpec, puzzles: Iterator[Puzzle]) -> Iterator[tuple[Puzzle, bool]]:
    """Yield each puzzle in order, and whether it was solved. Only a few groups are read at a time, to save memory."""
    workers = usable_cores()
    # The groups are the same on any number of cores, so the batches and the answers are too.
    group_size = spec.max_slots(_BATCH_SIZE)
    read_ahead = workers * _GROUPS_READ_AHEAD_PER_WORKER * group_size
    with ThreadPoolExecutor(workers) as pool:
        while pending := list(itertools.islice(puzzles, read_ahead)):
            groups = [pending[start : start + group_size] for start in range(0, len(pending), group_size)]
            answers = pool.map(functools.partial(_solve_group, spec), groups)
            yield from zip(pending, itertools.chain.from_iterable(answers), strict=True)


def _solve_group(spec: PlayerSpec, puzzles: list[Puzzle]) -> list[bool]:
    """Search the puzzles in lockstep, and return which were solved.

    A puzzle is solved by playing every move of its solution, or by any move along the way that wins at once and
    that it does not forbid.
    """
    player = ModelPlayer(spec, slots=len(puzzles))
    is_solved = [False] * len(puzzles)
    open_games = {slot: Game(puzzle.board) for slot, puzzle in enumerate(puzzles)}
    ply = 0
    while open_games:
        player.move(open_games)
        for slot, game in list(open_games.items()):
            puzzle = puzzles[slot]
            move = game.board.peek()
            is_right = puzzle.accepts(move, ply)
            has_more_moves = ply + 2 < len(puzzle.solution)
            if is_right and has_more_moves:
                game.push(puzzle.solution[ply + 1])
            else:
                has_won = game.is_over and game.score(puzzle.board.turn) == 1
                is_solved[slot] = is_right or (has_won and move not in puzzle.avoid_moves)
                del open_games[slot]
        ply += 2
    return is_solved
