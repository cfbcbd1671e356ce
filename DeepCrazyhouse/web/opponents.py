"""The networks that the page can play, and the searches that it asks for."""

import collections
import threading
from pathlib import Path
from typing import TypedDict

import chess.engine

from crazyengine.errors import InputError
from crazyengine.interfaces import Evaluator
from crazyengine.model_paths import INT8_FILE, VARIANT_NAMES
from crazyengine.player.engine import Engine
from crazyengine.rules.lookup import playable_variants
from DeepCrazyhouse.rl.record import RL_FILE, model_path, read_rl_record
from DeepCrazyhouse.runtimes import Runtime

MAX_TREES = 8  # The one that has waited longest is forgotten first, which loses only its search.
_MEGABYTES_PER_TREE = 128
_MOVES_SHOWN = 8
_PLIES_SHOWN = 8


class GenerationView(TypedDict):
    number: int
    elo: float
    margin: float
    is_kept: bool


class MoveView(TypedDict):
    uci: str
    line: list[str]  # In SAN.
    prior: float
    visits: int
    value: float  # For White, as are the next two.
    centipawns: int | None
    mate: int | None


class AnalysisView(TypedDict):
    value: float  # For White.
    visits: int
    moves: list[MoveView]  # The best comes first.


class Opponents:
    """The engines for a `source`: a model, a run of `rl` that may still be going on, or None for the bundled ones."""

    def __init__(self, source: Path | None, layout: str | None = None) -> None:
        self.name = source.absolute().name if source else "DeepCrazyhouse"
        self.is_bundled = source is None
        self.run = source if source and (source / RL_FILE).is_file() else None
        self._model = None
        self.variants = list(VARIANT_NAMES)
        if self.run:
            self.variants = [variant.name for variant in playable_variants(read_rl_record(self.run).variant)]
        elif source:
            file = source / INT8_FILE if (source / INT8_FILE).is_file() else source
            self._model = Runtime("cpu").load(file, layout=layout)
            self.variants = [variant.name for variant in playable_variants(self._model.layout.variant)]
        self._engines: collections.OrderedDict[tuple[str, int | None], Engine] = collections.OrderedDict()
        self._lock = threading.Lock()

    def generations(self) -> list[GenerationView]:
        if not self.run:
            return []
        views = [GenerationView(number=0, elo=0, margin=0, is_kept=self._file_of(0) is not None)]
        for each in read_rl_record(self.run).done:
            is_kept = self._file_of(each.number) is not None
            margin = each.chained_margin or 0
            views.append(GenerationView(number=each.number, elo=each.chained_elo, margin=margin, is_kept=is_kept))
        return views

    def engine(self, tree: str, generation: int | None) -> Engine:
        """Return the engine that keeps the search tree of this name. Without a `generation`, a run's best plays."""
        if self.run and generation is None:
            generation = read_rl_record(self.run).best.number
        key = (tree, generation if self.run else None)
        with self._lock:
            if key not in self._engines:
                engine = Engine(self._network(generation), guesses_while_compiling=True)
                engine.configure({"Hash": _MEGABYTES_PER_TREE})
                self._engines[key] = engine
            self._engines.move_to_end(key)
            if len(self._engines) > MAX_TREES:
                self._engines.popitem(last=False)
            return self._engines[key]

    def _file_of(self, generation: int) -> Path | None:
        assert self.run
        files = (model_path(self.run, generation, precision) for precision in ("int8", "float32"))
        return next((file for file in files if file.is_file()), None)

    def _network(self, generation: int | None) -> Evaluator | None:
        if not self.run:
            return self._model
        file = self._file_of(generation or 0)
        if file is None:
            raise InputError(f"The run does not keep generation {generation}. Choose another.")
        return Runtime("cpu").load(file)


def analyse(engine: Engine, board: chess.Board, limit: chess.engine.Limit) -> AnalysisView:
    """Search on from where the last call for this position has stopped."""
    infos = engine.visited_moves(board, limit)
    sign = 1 if board.turn == chess.WHITE else -1
    searched = [info for info in infos if "pv" in info]
    moves = []
    for info in searched[:_MOVES_SHOWN]:
        played = board.copy(stack=False)
        score = info["score"].white()
        moves.append(
            MoveView(
                uci=info["pv"][0].uci(),
                line=[played.san_and_push(move) for move in info["pv"][:_PLIES_SHOWN]],
                prior=info["prior"],
                visits=info["visits"],
                value=sign * info["q"],
                centipawns=score.score(),
                mate=score.mate(),
            )
        )
    return AnalysisView(value=sign * infos[0]["q"], visits=sum(info["visits"] for info in searched), moves=moves)
