"""Solving puzzles in the CSV format of Lichess, and test suites in EPD."""

import collections
import csv
import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import chess

from crazyengine.cores import usable_cores
from crazyengine.errors import InputError
from crazyengine.rules.boards import parse_fen, parse_move
from crazyengine.rules.variants import Variant, playable_variants
from DeepCrazyhouse.arena.epd import Epd, apparent_variant, is_remark, starts_with_fen, warn_of_variant
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.arena.members import find_members
from DeepCrazyhouse.arena.players import ModelPlayer, PlayerSpec
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.progress import log, progress_bar
from DeepCrazyhouse.text import decode_text

_COLUMNS = ["puzzleid", "fen", "moves", "rating", "ratingdeviation", "popularity", "nbplays", "themes", "gameurl"]
_BATCH = 32
_GROUPS_PER_WORKER = 8  # that are read ahead
_RATING_BAND = 400


class Puzzle(NamedTuple):
    board: chess.Board  # after the opponent's move that opens it, if there is one
    solution: list[chess.Move]  # empty in a test suite, which asks for one move
    themes: list[str]
    rating: int | None
    looks_like: str  # the variant that it seems to be made for
    best: Sequence[chess.Move] = ()  # a suite's bm
    avoided: Sequence[chess.Move] = ()  # a suite's am

    def accepts(self, move: chess.Move, ply: int) -> bool:
        if self.solution:
            return move == self.solution[ply]
        return move not in self.avoided and (move in self.best or not self.best)


def _lines(source: Source) -> Iterator[str]:
    rest = b""
    for block in source.blocks("a puzzle file in CSV or EPD"):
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


def _parse_row(fields: dict[str, str], variant: Variant) -> Puzzle:
    fen = fields.get("fen", "")
    board = parse_fen(fen, variant)
    for text in fields.get("moves", "").split():
        board.push(parse_move(board, text))
    if len(board.move_stack) < 2:
        raise InputError("A puzzle needs the opponent's move and an answer.")
    solution = [board.pop() for _ in board.move_stack[1:]][::-1]
    is_lichess = "lichess.org/" in fields.get("gameurl", "")  # whose puzzles are all chess
    looks_like = apparent_variant(fen, "chess" if is_lichess else variant.name)
    return Puzzle(board, solution, fields.get("themes", "").split(), _rating(fields.get("rating", "")), looks_like)


def _parse_epd(line: str, variant: Variant) -> Puzzle:
    epd = Epd.split(line)
    board = epd.board(variant)
    best = epd.moves("bm", board)
    avoided = epd.moves("am", board)
    if not best and not avoided:
        raise InputError("A position needs a best move (bm) or a move to avoid (am).")
    return Puzzle(board, [], [], None, apparent_variant(epd.fen, variant.name), best, avoided)


def _read_source(source: Source, variant: Variant, skipped: list[str]) -> Iterator[Puzzle]:
    header = None
    for number, line in enumerate(_lines(source), 1):
        try:
            if not header and starts_with_fen(line):
                yield _parse_epd(line, variant)
                continue
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=max(",;\t", key=line.count)), [])]
            if {"fen", "moves"} <= {cell.lower() for cell in cells}:
                header = [cell.lower() for cell in cells]
            elif any(map(starts_with_fen, cells)) or (any(cells) and not is_remark(line)):
                yield _parse_row(dict(zip(header or _COLUMNS, cells, strict=False)), variant)
        except (InputError, csv.Error) as error:
            skipped.append(f"{source.name}, line {number}: {error}")
    if source.cut_off:
        log.warning("%s is cut off.", source.name)


def read_puzzles(path: Path, variant: Variant, skipped: list[str]) -> Iterator[Puzzle]:
    """EPD, or CSV with or without a header and with commas, semicolons or tabs. Bad rows are described in `skipped`."""
    for source in find_members(path, [".csv", ".tsv", ".epd"]):
        puzzles = _read_source(source, variant, skipped)
        first = list(itertools.islice(puzzles, 1))
        warn_of_variant(source.name, [puzzle.looks_like for puzzle in first], variant.name)
        yield from itertools.chain(first, puzzles)


def _solve(entrant: PlayerSpec, puzzles: list[Puzzle]) -> list[bool]:
    """A puzzle is solved by every move of its solution, or by any mate along the way that it does not forbid."""
    player = ModelPlayer(entrant, len(puzzles))
    solved = [False] * len(puzzles)
    games = {slot: Game(puzzle.board) for slot, puzzle in enumerate(puzzles)}
    for ply in itertools.count(0, 2):
        player.move(games)
        for slot, game in list(games.items()):
            puzzle = puzzles[slot]
            move = game.board.peek()
            right = puzzle.accepts(move, ply)
            if right and len(puzzle.solution) > ply + 2:
                game.push(puzzle.solution[ply + 1])
            else:
                solved[slot] = right or (game.board.is_checkmate() and move not in puzzle.avoided)
                del games[slot]
        if not games:
            break
    return solved


def solve_puzzles(
    model: Path, path: Path, nodes: int, most: int | None = None, theme: str | None = None, layout: str | None = None
) -> dict[str, Any]:
    entrant, workers = PlayerSpec(str(model), nodes, layout=layout), usable_cores()
    slots = entrant.most_slots(_BATCH)
    skipped: list[str] = []
    every = read_puzzles(path, playable_variants(entrant.network.layout.variant)[0], skipped)
    puzzles = itertools.islice((puzzle for puzzle in every if theme in (None, *puzzle.themes)), most)
    counts: dict[str, dict[Any, list[int]]] = collections.defaultdict(lambda: collections.defaultdict(lambda: [0, 0]))
    with ThreadPoolExecutor(workers) as pool, progress_bar("solving", total=most, unit=" puzzles", leave=False) as bar:
        while some := list(itertools.islice(puzzles, workers * _GROUPS_PER_WORKER * slots)):
            # The groups do not follow the number of cores, so neither do the batches.
            shares = [some[i : i + slots] for i in range(0, len(some), slots)]
            verdicts = pool.map(_solve, itertools.repeat(entrant), shares)
            for puzzle, solved in zip(some, itertools.chain.from_iterable(verdicts), strict=True):
                bands = [] if puzzle.rating is None else [puzzle.rating // _RATING_BAND * _RATING_BAND]
                for kind, names in (("all", [""]), ("themes", puzzle.themes), ("ratings", bands)):
                    for name in names:
                        counts[kind][name][0] += solved
                        counts[kind][name][1] += 1
                bar.update()
    if not counts:
        raise InputError(f"{path} holds no {f'{theme} ' if theme else ''}puzzle. {' '.join(skipped[:1])}".strip())
    if skipped:
        log.warning("%d rows were skipped. The first: %s", len(skipped), skipped[0])

    def figures(solved: int, total: int) -> dict[str, float]:
        return {"puzzles": total, "solved": solved, "accuracy": solved / total}

    groups = {kind: {str(k): figures(*n) for k, n in sorted(counts[kind].items())} for kind in ("themes", "ratings")}
    return {**figures(*counts["all"][""]), "skipped": len(skipped), **groups}
