"""What an outside engine says about the positions of one game. Each process keeps one engine for this."""

import contextlib
import functools
import json
import random
from collections.abc import Iterator
from typing import NamedTuple

import chess
import chess.engine
import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from crazyengine.errors import WorkFailedError
from crazyengine.jit import Array
from crazyengine.rules.boards import move_from_chess, move_to_chess
from crazyengine.rules.variants import playable_variants
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.data.games import MATE, MAX_CENTIPAWNS, NO_EVAL, RESULTS, Setup, tag_section
from DeepCrazyhouse.settings import Settings
from DeepCrazyhouse.teachers.examiner import Examiner

_RANDOM_SHARE = 0.5


class Teacher(Settings):
    engine: str
    variant: str
    options: dict[str, str] = Field(default_factory=dict)
    nodes: PositiveInt = 3000
    multipv: int = Field(default=4, ge=1, le=256)
    temperature: PositiveFloat = 80  # centipawns for a factor of e
    opening_plies: PositiveInt = 10
    seed: NonNegativeInt = 0


class Lesson(NamedTuple):
    evals: list[int]  # for White, before each move
    policies: list[tuple[Array, Array]]  # before each move


class _Opinion(NamedTuple):
    best: chess.Move
    score: int  # for White
    moves: list[chess.Move]
    chances: Array


@functools.lru_cache(maxsize=1)
def _examiner(teacher: str) -> Examiner:
    own = Teacher(**json.loads(teacher))
    return Examiner(own.engine, own.options, own.variant, own.nodes, own.multipv)


@contextlib.contextmanager
def _examining(teacher: Teacher, board: chess.Board) -> Iterator[Examiner]:
    """This process's engine, ready for a game from `board`. The next game replaces one that fails."""
    examiner = None
    try:
        examiner = _examiner(teacher.model_dump_json())
        examiner.begin(board)
        yield examiner
    except (chess.engine.EngineError, TimeoutError) as error:
        if examiner:
            examiner.close()
        _examiner.cache_clear()
        raise WorkFailedError(
            f"{teacher.engine} failed in {board.fen()!r}: {str(error) or 'it ended or hung'}."
        ) from None


def _stored(score: chess.engine.Score) -> int:
    limit = MATE if score.is_mate() else MAX_CENTIPAWNS
    return max(min(score.score(mate_score=MATE), limit), -limit)


def _ask(examiner: Examiner, board: chess.Board, temperature: float) -> _Opinion:
    best, scores = examiner.ask(board)
    if best not in scores:
        return _Opinion(best, NO_EVAL, [best], np.ones(1))
    top = _stored(scores[best])
    weights = np.exp(np.array([min(_stored(score) - top, 0) for score in scores.values()]) / temperature)
    return _Opinion(best, top if board.turn else -top, [*scores], weights / weights.sum())


def _lesson(opinions: list[_Opinion], policies: list[tuple[Array, Array]]) -> Lesson:
    return Lesson([opinion.score for opinion in opinions], policies)


def _policy(opinion: _Opinion, board: chess.Board) -> tuple[Array, Array]:
    kept = opinion.chances >= 0.001
    moves = np.array([move_from_chess(move, board) for move in opinion.moves], np.int16)
    return moves[kept], opinion.chances[kept] / opinion.chances[kept].sum()


def review_game(teacher: Teacher, setup: Setup, moves: list[int]) -> Lesson:
    board, opinions, policies = setup.board(), [], []
    with _examining(teacher, board) as examiner:
        for move in moves:
            opinions.append(_ask(examiner, board, teacher.temperature))
            policies.append(_policy(opinions[-1], board))
            board.push(move_to_chess(move, setup.chess960))
    return _lesson(opinions, policies)


def play_game(teacher: Teacher, number: int) -> tuple[tuple[Setup, list[int], int, bytes], Lesson]:
    """It depends only on its number, the settings and the engine's build. The opening is drawn from the policy."""
    rng, variants = random.Random(f"{teacher.seed} {number}"), playable_variants(teacher.variant)
    game, opinions, policies = Game(variants[number % len(variants)].board_class()), [], []
    setup = Setup(str(game.board.uci_variant), game.board.fen(), False)
    with _examining(teacher, game.board) as examiner:
        while not game.is_over:
            opinions.append(opinion := _ask(examiner, game.board, teacher.temperature))
            policies.append(_policy(opinion, game.board))
            if len(game.moves) >= teacher.opening_plies:
                game.push(opinion.best)
            elif len(opinion.moves) > 1:
                game.push(rng.choices(opinion.moves, opinion.chances.tolist())[0])
            else:  # without MultiPV every game would be the same
                game.push(rng.choice([*game.board.legal_moves]) if rng.random() < _RANDOM_SHARE else opinion.best)
    tags = {
        "Event": f"Engine-made, {teacher.nodes} nodes a move",
        "Round": str(number + 1),
        "White": examiner.name,
        "Black": examiner.name,
    }
    return (setup, game.moves, RESULTS[game.result], tag_section(tags)), _lesson(opinions, policies)
