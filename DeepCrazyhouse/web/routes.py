"""What the page can ask. Each route takes one JSON object and returns one, and keeps nothing but search trees."""

from typing import Any

import chess.engine
from pydantic import Field, NonNegativeInt

from crazyengine.errors import InputError
from crazyengine.player.engine import Engine
from crazyengine.player.options import FULL_STRENGTH
from crazyengine.rules.variants import VARIANTS_WITHOUT_CHESS960
from DeepCrazyhouse.settings import Settings
from DeepCrazyhouse.web import files, opponents, positions
from DeepCrazyhouse.web.opponents import Opponents
from DeepCrazyhouse.web.positions import GameLine

_MAX_MOVE_SECONDS = 5.0
_DEFAULT_MOVE_SECONDS = 1.0


class _PositionRequest(Settings):
    line: GameLine
    ply: NonNegativeInt | None = None  # None is the end of the line.


class _TreeRequest(Settings):
    line: GameLine
    tree: str = Field(default="", max_length=100)  # Each tab has names of its own for its search trees.
    generation: int | None = Field(default=None, ge=0, le=10**9)


class _MoveRequest(_TreeRequest):
    elo: int | None = Field(default=None, ge=600, le=FULL_STRENGTH)  # None plays as the model does.
    clock: float | None = Field(default=None, ge=0)
    increment: float = Field(default=0, ge=0)


class _AnalysisRequest(_TreeRequest):
    seconds: float = Field(default=0.3, gt=0, le=2)


class Routes:
    """The answers to the page's requests, which several threads may call. A bad request raises InputError."""

    def __init__(self, opponents: Opponents) -> None:
        self._opponents = opponents

    def setup(self, _: dict[str, Any]) -> object:
        return {
            "name": self._opponents.name,
            "variants": self._opponents.variants,
            "without_chess960": VARIANTS_WITHOUT_CHESS960,
            "is_bundled": self._opponents.is_bundled,
            "generations": self._opponents.generations(),
        }

    def new(self, fields: dict[str, Any]) -> object:
        request = GameLine(**fields)
        return positions.new_game(request.variant, request.chess960).model_dump()

    def position(self, fields: dict[str, Any]) -> object:
        request = _PositionRequest(**fields)
        board = request.line.board()
        labels = positions.move_labels(board)
        while request.ply is not None and len(board.move_stack) > request.ply:
            board.pop()
        return {"position": positions.view_of(board), "labels": labels}

    def move(self, fields: dict[str, Any]) -> object:
        request = _MoveRequest(**fields)
        limit = chess.engine.Limit(time=_DEFAULT_MOVE_SECONDS)
        if request.clock is not None:
            limit = chess.engine.Limit(
                time=_MAX_MOVE_SECONDS,
                white_clock=request.clock,
                black_clock=request.clock,
                white_inc=request.increment,
                black_inc=request.increment,
            )
        level = {"UCI_LimitStrength": True, "UCI_Elo": request.elo} if request.elo else {}
        board = request.line.board()
        engine = self._engine(request)
        move = engine.play(board, limit, options={**level, "Move Overhead": 150}).move
        if move is None:
            raise InputError("The game is over.")
        return {"move": move.uci(), "is_compiling": engine.is_compiling}

    def analyse(self, fields: dict[str, Any]) -> object:
        request = _AnalysisRequest(**fields)
        board = request.line.board()
        engine = self._engine(request)
        view = opponents.analyse(engine, board, chess.engine.Limit(time=request.seconds))
        return {**view, "is_compiling": engine.is_compiling}

    def pgn(self, fields: dict[str, Any]) -> object:
        return {"pgn": files.pgn_of(files.Study(**fields))}

    def _engine(self, request: _TreeRequest) -> Engine:
        if request.line.variant not in self._opponents.variants:
            raise InputError(f"{self._opponents.name} does not play {request.line.variant}.")
        return self._opponents.engine(request.tree, request.generation)
