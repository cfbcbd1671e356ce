"""What the page can ask. Each route takes one JSON object and returns one, and may safely be asked twice."""

from typing import Annotated, Any

import chess.engine
from pydantic import Field

from crazyengine.errors import InputError
from crazyengine.model_paths import BUNDLED_VARIANT
from crazyengine.player.options import FULL_STRENGTH
from crazyengine.rules.boards import parse_move
from DeepCrazyhouse.review.game_review import is_good_move
from DeepCrazyhouse.settings import Settings
from DeepCrazyhouse.web import files, opponents, positions, studies, variants
from DeepCrazyhouse.web.library import KeptFile, Library
from DeepCrazyhouse.web.opponents import Opponents
from DeepCrazyhouse.web.positions import GameLine, Uci
from DeepCrazyhouse.web.reviews import Reviews
from DeepCrazyhouse.web.studies import Study

_MAX_MOVE_SECONDS = 5.0
_DEFAULT_MOVE_SECONDS = 1.0

_Generation = Annotated[int, Field(ge=0, le=10**9)] | None  # None is a run's best.


class _PositionRequest(Settings):
    line: GameLine


class _TypedRequest(_PositionRequest):
    text: str = Field(max_length=100)


class _TreeRequest(_PositionRequest):
    tree: str = Field(default="", max_length=100)  # Each tab has names of its own for its search trees.
    generation: _Generation = None


class _MoveRequest(_TreeRequest):
    elo: int | None = Field(default=None, ge=600, le=FULL_STRENGTH)  # None plays as the model does.
    clock: float | None = Field(default=None, ge=0)
    increment: float = Field(default=0, ge=0)


class _AnalysisRequest(_TreeRequest):
    seconds: float = Field(default=0.3, gt=0, le=2)


class _JudgeRequest(_TreeRequest):
    uci: Uci


class _ReviewRequest(Settings):
    study: Study
    generation: _Generation = None


class _SaveRequest(Settings):
    study: Study
    file: KeptFile | None = None


class _FileRequest(Settings):
    name: str


class _DeleteRequest(_FileRequest):
    changed: float


class Routes:
    """Each public method answers at /api/NAME, in any thread. A bad request raises InputError."""

    def __init__(self, opponents: Opponents, library: Library) -> None:
        self._opponents = opponents
        self._library = library
        self._reviews = Reviews(opponents)

    def setup(self, _: dict[str, Any]) -> object:
        names = sorted(self._opponents.variants, key=lambda name: name != BUNDLED_VARIANT)
        return {
            "name": self._opponents.name,
            "variants": [variants.variant_view(name) for name in names],
            "plain_variant": "chess" if "chess" in names else names[0],  # For a text that shows none.
            "is_bundled": self._opponents.is_bundled,
            "generations": self._opponents.generations(),
        }

    def new(self, fields: dict[str, Any]) -> object:
        request = GameLine(**fields)
        return files.study_at(positions.new_start(request.variant, request.chess960))

    def position(self, fields: dict[str, Any]) -> object:
        return positions.view_of(_PositionRequest(**fields).line.board())

    def typed(self, fields: dict[str, Any]) -> object:
        request = _TypedRequest(**fields)
        return {"uci": positions.typed_move(request.line.board(), request.text).uci()}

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
        generation = self._generation(request.line, request.generation)
        engine = self._opponents.engine(request.tree, generation)
        move = engine.play(board, limit, options={**level, "Move Overhead": 150}).move
        if move is None:
            raise InputError("The game is over.")
        return {
            "uci": move.uci(),
            "san": board.san(move),
            "generation": generation,
            "is_compiling": engine.is_compiling,
        }

    def analyse(self, fields: dict[str, Any]) -> object:
        request = _AnalysisRequest(**fields)
        board = request.line.board()
        engine = self._opponents.engine(request.tree, self._generation(request.line, request.generation))
        view = opponents.analyse(engine, board, chess.engine.Limit(time=request.seconds))
        return {**view, "is_compiling": engine.is_compiling}

    def review(self, fields: dict[str, Any]) -> object:
        request = _ReviewRequest(**fields)
        generation = self._generation(request.study.start, request.generation)
        return {**self._reviews.advance(request.study, generation), "generation": generation}

    def judge(self, fields: dict[str, Any]) -> object:
        request = _JudgeRequest(**fields)
        board = request.line.board()
        engine = self._opponents.engine(request.tree, self._generation(request.line, request.generation))
        engine.prepare(request.line.variant, wait=True)
        return {"is_good": is_good_move(board, parse_move(board, request.uci), engine)}

    def pgn(self, fields: dict[str, Any]) -> object:
        study = Study(**fields)
        return {
            "pgn": studies.pgn_of(studies.game_of(study), study.tags),
            "name": studies.file_stem(study.tags) + ".pgn",
        }

    def games(self, _: dict[str, Any]) -> object:
        return {"folder": str(self._library.folder), "games": self._library.entries()}

    def save(self, fields: dict[str, Any]) -> object:
        request = _SaveRequest(**fields)
        tags = request.study.tags
        content = studies.pgn_of(studies.game_of(request.study), tags).encode(errors="replace")
        return self._library.save(content, studies.file_stem(tags), request.file).model_dump()

    def load(self, fields: dict[str, Any]) -> object:
        content, file = self._library.read(_FileRequest(**fields).name)
        return {**files.open_text(content, files.VariantChoice()), "file": file.model_dump()}

    def delete(self, fields: dict[str, Any]) -> object:
        request = _DeleteRequest(**fields)
        self._library.delete(request.name, request.changed)
        return {}

    def _generation(self, line: GameLine, wish: int | None) -> int | None:
        """Return the generation that answers. Raises InputError if the model does not play the variant."""
        if line.variant not in self._opponents.variants:
            raise InputError(f"{self._opponents.name} does not play {line.variant}.")
        return self._opponents.generation_for(wish)
