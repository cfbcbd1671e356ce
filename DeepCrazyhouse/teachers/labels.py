"""An outside engine's labels for the positions of one game.

`label_game` and `play_game` run in child processes. Each process keeps one engine running from game to game.
"""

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
from crazyengine.rules.lookup import playable_variants
from crazyengine.rules.moves import NO_MOVE
from crazyengine.rules.variants import variant_of
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.data.games import MATE, MAX_CENTIPAWNS, NO_EVAL, RESULTS, Setup, UnpackedGame, tag_section
from DeepCrazyhouse.settings import Settings
from DeepCrazyhouse.teachers.multipv_engine import MultiPvEngine
from DeepCrazyhouse.teachers.relabelling import MIN_PROBABILITY

_RANDOM_MOVE_SHARE = 0.5  # If the engine gives only one line, this share of the opening moves is random.


class Teacher(Settings):
    """An outside engine and how it is asked.

    Stored datasets name their games after this record's JSON, so the fields' names and order must not change.
    """

    engine: str
    variant: str
    options: dict[str, str] = Field(default_factory=dict)
    nodes: PositiveInt = 3000
    multipv: int = Field(default=4, ge=1, le=256)
    temperature: PositiveFloat = 80  # A move that is so many centipawns worse is e times less likely.
    opening_plies: PositiveInt = 10
    seed: NonNegativeInt = 0


class PositionLabel(NamedTuple):
    """What a dataset stores for the position before a move."""

    score: int  # centipawns for White, or NO_EVAL
    policy_moves: Array
    policy_weights: Array


class _SoftPolicy(NamedTuple):
    """A search's result, with the scores of its moves turned into probabilities by a softmax."""

    best_move: chess.Move
    score: int  # centipawns for White, or NO_EVAL
    moves: list[chess.Move]
    probabilities: Array


@functools.lru_cache(maxsize=1)
def _engine_of_process(teacher_json: str) -> MultiPvEngine:
    teacher = Teacher(**json.loads(teacher_json))
    return MultiPvEngine(teacher.engine, teacher.options, teacher.variant, nodes=teacher.nodes, multipv=teacher.multipv)


@contextlib.contextmanager
def _engine_for_game(teacher: Teacher, board: chess.Board) -> Iterator[MultiPvEngine]:
    """Yield this process's engine, ready for a new game. If it fails, the error names the position on `board`."""
    engine = _engine_of_process(teacher.model_dump_json())
    engine.new_game()
    try:
        yield engine
    except (chess.engine.EngineError, TimeoutError) as error:
        engine.close()
        _engine_of_process.cache_clear()
        cause = str(error) or "it ended or hung"
        raise WorkFailedError(f"{teacher.engine} failed in {board.fen()!r}: {cause}.") from None


def _stored_score(score: chess.engine.Score) -> int:
    """Return the score on the scale of a dataset's evaluations, where mates lie above all centipawns."""
    limit = MATE if score.is_mate() else MAX_CENTIPAWNS
    return max(min(score.score(mate_score=MATE), limit), -limit)


def _soft_policy(engine: MultiPvEngine, board: chess.Board, temperature: float) -> _SoftPolicy:
    best_move, scores = engine.search(board)
    if best_move not in scores:
        return _SoftPolicy(best_move=best_move, score=NO_EVAL, moves=[best_move], probabilities=np.ones(1))
    best_score = _stored_score(scores[best_move])
    # A line from an earlier depth may score higher, but no move gets more weight than the engine's choice.
    differences = np.array([min(_stored_score(score) - best_score, 0) for score in scores.values()])
    weights = np.exp(differences / temperature)
    return _SoftPolicy(
        best_move=best_move,
        score=best_score if board.turn == chess.WHITE else -best_score,
        moves=list(scores),
        probabilities=weights / weights.sum(),
    )


def _label_of(policy: _SoftPolicy, board: chess.Board) -> PositionLabel:
    moves = np.array([move_from_chess(move, board) for move in policy.moves], np.int16)
    kept = policy.probabilities >= MIN_PROBABILITY
    weights = policy.probabilities[kept]
    return PositionLabel(score=policy.score, policy_moves=moves[kept], policy_weights=weights / weights.sum())


def _opening_move(policy: _SoftPolicy, board: chess.Board, rng: random.Random) -> chess.Move:
    if len(policy.moves) > 1:
        return rng.choices(policy.moves, policy.probabilities.tolist())[0]
    # Without MultiPV there is nothing to sample from, and every game would be the same.
    if rng.random() < _RANDOM_MOVE_SHARE:
        return rng.choice(list(board.legal_moves))
    return policy.best_move


def label_game(teacher: Teacher, setup: Setup, moves: list[int]) -> list[PositionLabel]:
    """Label the position before each move of a stored game."""
    board = setup.board()
    labels = []
    with _engine_for_game(teacher, board) as engine:
        for move in moves:
            policy = _soft_policy(engine, board, teacher.temperature)
            labels.append(_label_of(policy, board))
            if move != NO_MOVE:
                board.push(move_to_chess(move, setup.chess960))
    return labels


def play_game(teacher: Teacher, number: int) -> tuple[UnpackedGame, list[PositionLabel]]:
    """Return a game and its labels, which depend only on its number, the settings and the engine's build.

    The opening is sampled from the policy, and after it the engine plays its best move.
    """
    rng = random.Random(f"{teacher.seed} {number}")
    variants = playable_variants(teacher.variant)
    game = Game(variants[number % len(variants)].board_class())
    setup = Setup(variant=variant_of(game.board).name, fen=game.board.fen(), chess960=False)
    labels = []
    with _engine_for_game(teacher, game.board) as engine:
        while not game.is_over:
            policy = _soft_policy(engine, game.board, teacher.temperature)
            labels.append(_label_of(policy, game.board))
            if len(game.moves) < teacher.opening_plies:
                game.push(_opening_move(policy, game.board, rng))
            else:
                game.push(policy.best_move)
    tags = {
        "Event": f"Engine-made, {teacher.nodes} nodes a move",
        "Round": str(number + 1),
        "White": engine.name,
        "Black": engine.name,
    }
    return UnpackedGame(setup=setup, moves=game.moves, result=RESULTS[game.result], tags=tag_section(tags)), labels
