"""Solving puzzles in the CSV format of Lichess."""

import collections
import csv
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import chess

from crazyengine.cores import usable_cores
from crazyengine.errors import InputError
from crazyengine.rules.boards import parse_fen, parse_move
from crazyengine.rules.variants import Variant, playable
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.arena.players import Entrant, ModelPlayer
from DeepCrazyhouse.data.pgn.sources import find_sources
from DeepCrazyhouse.data.pgn.tags import decode_text
from DeepCrazyhouse.progress import log, progress_bar

_COLUMNS = ["puzzleid", "fen", "moves", "rating", "ratingdeviation", "popularity", "nbplays", "themes"]
_IN_LOCKSTEP = 32
_RATING_BAND = 400


class Puzzle(NamedTuple):
    board: chess.Board  # after the opponent's move that opens it
    solution: list[chess.Move]
    themes: list[str]
    rating: int | None


def _lines(path: Path) -> Iterator[str]:
    rest = b""
    for block in find_sources([path])[0].blocks():
        *lines, rest = (rest + block).splitlines(keepends=True) or [b""]
        yield from map(decode_text, lines)
    yield decode_text(rest)


def _rating(text: str) -> int | None:
    """A spreadsheet may have saved 1500 as 1500.0, 1500,0 or 1.5E+03."""
    try:
        rating = float(text.replace(",", "."))
    except ValueError:
        return None
    return round(rating) if 100 <= rating < 100_000 else None


def _parse(fields: dict[str, str], variant: Variant) -> Puzzle:
    board = parse_fen(fields.get("fen", ""), variant)
    for text in fields.get("moves", "").split():
        board.push(parse_move(board, text))
    if len(board.move_stack) < 2:
        raise InputError("A puzzle needs the opponent's move and an answer.")
    solution = [board.pop() for _ in board.move_stack[1:]][::-1]
    return Puzzle(board, solution, fields.get("themes", "").split(), _rating(fields.get("rating", "")))


def read_puzzles(path: Path, variant: Variant, skipped: list[str]) -> Iterator[Puzzle]:
    """With or without a header, separated by commas, semicolons or tabs. Bad rows are described in `skipped`."""
    columns = _COLUMNS
    for number, line in enumerate(_lines(path), 1):
        try:
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=max(",;\t", key=line.count)), [])]
            if {"fen", "moves"} <= {cell.lower() for cell in cells}:
                columns = [cell.lower() for cell in cells]
            elif any(cells):
                yield _parse(dict(zip(columns, cells, strict=False)), variant)
        except (InputError, csv.Error) as error:
            skipped.append(f"{path}, line {number}: {error}")


def _solve(entrant: Entrant, puzzles: list[Puzzle]) -> list[bool]:
    """A puzzle is solved by every move of its solution, or by any mate along the way."""
    player, solved = ModelPlayer(entrant, len(puzzles)), [False] * len(puzzles)
    games = {slot: Game(puzzle.board) for slot, puzzle in enumerate(puzzles)}
    for ply in itertools.count(0, 2):
        player.move(games)
        for slot, game in list(games.items()):
            wanted, *rest = puzzles[slot].solution[ply:]
            right = game.board.peek() == wanted
            if right and len(rest) > 1:
                game.push(rest[0])
            else:
                solved[slot] = right or games[slot].board.is_checkmate()
                del games[slot]
        if not games:
            break
    return solved


def solve_puzzles(
    model: Path, path: Path, nodes: int, most: int | None = None, theme: str | None = None, layout: str | None = None
) -> dict[str, Any]:
    entrant, workers = Entrant(str(model), nodes, layout=layout), usable_cores()
    skipped: list[str] = []
    every = read_puzzles(path, playable(entrant.network.layout.variant)[0], skipped)
    puzzles = itertools.islice((puzzle for puzzle in every if theme in (None, *puzzle.themes)), most)
    counts: dict[str, dict[Any, list[int]]] = collections.defaultdict(lambda: collections.defaultdict(lambda: [0, 0]))
    with ThreadPoolExecutor(workers) as pool, progress_bar("solving", total=most, unit=" puzzles", leave=False) as bar:
        while some := list(itertools.islice(puzzles, workers * _IN_LOCKSTEP)):
            shares = [some[i::workers] for i in range(min(workers, len(some)))]
            verdicts = pool.map(_solve, itertools.repeat(entrant), shares)
            for puzzle, solved in zip(itertools.chain(*shares), itertools.chain(*verdicts), strict=True):
                bands = [] if puzzle.rating is None else [puzzle.rating // _RATING_BAND * _RATING_BAND]
                for kind, names in (("all", [""]), ("themes", puzzle.themes), ("ratings", bands)):
                    for name in names:
                        counts[kind][name][0] += solved
                        counts[kind][name][1] += 1
            bar.update(len(some))
    if not counts:
        raise InputError(f"{path} holds no {f'{theme} ' if theme else ''}puzzle. {' '.join(skipped[:1])}".strip())
    if skipped:
        log.warning("%d rows were skipped. The first: %s", len(skipped), skipped[0])

    def figures(solved: int, total: int) -> dict[str, float]:
        return {"puzzles": total, "solved": solved, "accuracy": solved / total}

    groups = {kind: {str(k): figures(*n) for k, n in sorted(counts[kind].items())} for kind in ("themes", "ratings")}
    return {**figures(*counts["all"][""]), "skipped": len(skipped), **groups}
