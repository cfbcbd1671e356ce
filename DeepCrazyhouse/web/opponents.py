"""The networks that the page can play, and the searches that it asks for."""

import collections
import threading
import time
from pathlib import Path
from typing import TypedDict

import chess.engine

from crazyengine.errors import InputError
from crazyengine.interfaces import WDL, Evaluator
from crazyengine.model_paths import BUNDLED, INT8_FILE, MODEL_FILE, VARIANT_NAMES
from crazyengine.player.engine import Engine
from crazyengine.rules.lookup import playable_variants
from crazyengine.rules.variants import variant_of
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.rl.record import RL_FILE, model_path, read_rl_record
from DeepCrazyhouse.runtimes import Runtime
from DeepCrazyhouse.web.studies import score_text

MAX_TREES = 8  # The one that has waited longest is forgotten first, which loses only its search.
_MEGABYTES_PER_TREE = 128
_MOVES_SHOWN = 8
_PLIES_SHOWN = 8
_SECONDS_FOR_A_FOLDER_TO_APPEAR = 5
_SECONDS_FOR_A_RUN_TO_BEGIN = 60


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
    score: str  # For White.


class AnalysisView(TypedDict):
    wdl: list[int] | None  # White's wins, the draws and Black's wins, of a thousand. None is for a game that is over.
    knows_draws: bool  # If not, the network counts a draw as half a win for each side.
    visits: int
    moves: list[MoveView]  # The best comes first.


def _wait_for_run(folder: Path) -> None:
    """Give an `rl` that was started a moment ago the time to write its record. It locks its folder before that."""
    if folder.suffix or ":" in folder.name or folder.is_file() or folder.name == BUNDLED.name:
        return
    began = time.monotonic()
    is_announced = False
    while not any((folder / name).is_file() for name in (RL_FILE, MODEL_FILE, INT8_FILE)):
        patience = _SECONDS_FOR_A_RUN_TO_BEGIN if (folder / ".lock").exists() else _SECONDS_FOR_A_FOLDER_TO_APPEAR
        if time.monotonic() - began > patience:
            return
        if not is_announced:
            log.info("%s has no network yet. Waiting for a run that may be starting.", folder)
            is_announced = True
        time.sleep(0.2)


class Opponents:
    """The engines for a `source`: a model, a run of `rl` that may still be going on, or None for the bundled ones."""

    def __init__(self, source: Path | None, layout: str | None = None) -> None:
        if source:
            _wait_for_run(source)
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

    def generation_for(self, wish: int | None) -> int | None:
        """Return the generation that plays, which is a run's best unless another is wished. A model has none."""
        if not self.run:
            return None
        return read_rl_record(self.run).best.number if wish is None else wish

    def engine(self, tree: str, generation: int | None) -> Engine:
        """Return the engine that keeps the search tree of this name."""
        key = (tree, generation)
        with self._lock:
            if key not in self._engines:
                engine = Engine(self.network(generation), guesses_while_compiling=True)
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

    def network(self, generation: int | None) -> Evaluator | None:
        """Return the network, or None for the bundled ones."""
        if not self.run:
            return self._model
        file = self._file_of(generation or 0)
        if file is None:
            raise InputError(f"The run does not keep generation {generation}. Choose another.")
        return Runtime("cpu").load(file)


def analyse(engine: Engine, board: chess.Board, limit: chess.engine.Limit) -> AnalysisView:
    """Search on from where the last call for this position has stopped."""
    infos = engine.visited_moves(board, limit)
    searched = [info for info in infos if "pv" in info]
    moves = []
    for info in searched[:_MOVES_SHOWN]:
        played = board.copy(stack=False)
        moves.append(
            MoveView(
                uci=info["pv"][0].uci(),
                line=[played.san_and_push(move) for move in info["pv"][:_PLIES_SHOWN]],
                prior=info["prior"],
                visits=info["visits"],
                score=score_text(info["score"].white()),
            )
        )
    wdl = searched[0]["wdl"].white() if searched else None
    return AnalysisView(
        wdl=[wdl.wins, wdl.draws, wdl.losses] if wdl else None,
        knows_draws=WDL in engine.networks.for_variant(variant_of(board).name).outputs,
        visits=sum(info["visits"] for info in searched),
        moves=moves,
    )
