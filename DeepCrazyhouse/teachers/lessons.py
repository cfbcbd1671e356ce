"""What an outside engine says about the positions of one game. Each process keeps one engine for this."""

import functools
import json
import random
from typing import NamedTuple

import chess
import chess.engine
import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.boards import move_from_chess, move_to_chess
from crazyengine.rules.variants import playable
from DeepCrazyhouse.arena.engines import ended_after, patience, start_engine
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.data.games import MATE, MAX_CENTIPAWNS, NO_EVAL, RESULTS, Setup, tag_section
from DeepCrazyhouse.settings import Settings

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
    evals: list[int]  # for White, after each move
    policies: list[tuple[Array, Array]]  # before each move


class _Opinion(NamedTuple):
    best: chess.Move
    score: int  # for White
    moves: list[chess.Move]
    chances: Array


@functools.lru_cache(maxsize=1)
def _engine(teacher: str) -> chess.engine.SimpleEngine:
    own = Teacher(**json.loads(teacher))
    return start_engine(own.engine, own.options, own.variant)


def _stored(score: chess.engine.Score) -> int:
    limit = MATE if score.is_mate() else MAX_CENTIPAWNS
    return max(min(score.score(mate_score=MATE), limit), -limit)


def _ask(teacher: Teacher, board: chess.Board, game: object) -> _Opinion:
    engine, wanted = _engine(teacher.model_dump_json()), chess.engine.INFO_SCORE | chess.engine.INFO_PV
    option = engine.options.get("MultiPV")
    lines = min(teacher.multipv, option.max or teacher.multipv) if option else None
    try:
        with ended_after(patience(teacher.nodes), engine):
            search = engine.analysis(
                board, chess.engine.Limit(nodes=teacher.nodes), multipv=lines, game=game, info=wanted
            )
            best = search.wait().move
        if not best or not board.is_legal(best):
            raise chess.engine.EngineError("it gave no legal move")
    except (chess.engine.EngineError, TimeoutError) as error:
        engine.close()
        _engine.cache_clear()
        raise InputError(f"{teacher.engine} failed in {board.fen()!r}: {str(error) or 'it ended or hung'}.") from None
    # A search that ends in the middle of a depth may list a move twice. The earlier line is the newer.
    scores = {line["pv"][0]: line["score"] for line in reversed(search.multipv) if line.get("pv") and "score" in line}
    if best not in scores:
        return _Opinion(best, NO_EVAL, [best], np.ones(1))
    moves = [move for move in scores if board.is_legal(move)]
    worth = np.array([_stored(scores[move].relative) for move in moves], float).clip(max=_stored(scores[best].relative))
    weights = np.exp((worth - worth.max()) / teacher.temperature)
    return _Opinion(best, _stored(scores[best].white()), moves, weights / weights.sum())


def _lesson(opinions: list[_Opinion], policies: list[tuple[Array, Array]]) -> Lesson:
    return Lesson([*(opinion.score for opinion in opinions[1:]), NO_EVAL], policies)


def _policy(opinion: _Opinion, board: chess.Board) -> tuple[Array, Array]:
    kept = opinion.chances >= 0.001
    moves = np.array([move_from_chess(move, board) for move in opinion.moves], np.int16)
    return moves[kept], opinion.chances[kept] / opinion.chances[kept].sum()


def review_game(teacher: Teacher, setup: Setup, moves: list[int]) -> Lesson:
    board, opinions, policies, game = setup.board(), [], [], object()
    for move in moves:
        opinions.append(_ask(teacher, board, game))
        policies.append(_policy(opinions[-1], board))
        board.push(move_to_chess(move, setup.chess960))
    return _lesson(opinions, policies)


def play_game(teacher: Teacher, number: int) -> tuple[tuple[Setup, list[int], int, bytes], Lesson]:
    """It depends only on its number, the settings and the engine's build. The opening is drawn from the policy."""
    rng, variants = random.Random(f"{teacher.seed} {number}"), playable(teacher.variant)
    game, opinions, policies = Game(variants[number % len(variants)].board_class()), [], []
    setup = Setup(str(game.board.uci_variant), game.board.fen(), False)
    while not game.is_over:
        opinions.append(opinion := _ask(teacher, game.board, game))
        policies.append(_policy(opinion, game.board))
        if len(game.moves) >= teacher.opening_plies:
            game.push(opinion.best)
        elif len(opinion.moves) > 1:
            game.push(rng.choices(opinion.moves, opinion.chances.tolist())[0])
        else:  # without MultiPV every game would be the same
            game.push(rng.choice([*game.board.legal_moves]) if rng.random() < _RANDOM_SHARE else opinion.best)
    name = _engine(teacher.model_dump_json()).id.get("name", teacher.engine)
    tags = {
        "Event": f"Engine-made, {teacher.nodes} nodes a move",
        "Round": str(number + 1),
        "White": name,
        "Black": name,
    }
    return (setup, game.moves, RESULTS[game.result], tag_section(tags)), _lesson(opinions, policies)
