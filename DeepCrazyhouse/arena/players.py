"""Who plays: a model through our search, or an outside UCI engine."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

import chess.engine

from crazyengine.errors import InputError
from crazyengine.inference import Network
from crazyengine.rules.boards import move_to_chess
from crazyengine.search.clock import Limits, Signals, think
from crazyengine.search.forest import BYTES_PER_SIMULATION, Forest, compile_search
from crazyengine.search.settings import SearchSettings
from DeepCrazyhouse.arena.engines import ENGINE_PREFIX, ended_after, patience, start_engine
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.nets.runtimes import LoadedModel, Runtime

_BATCH = 16
_OVERHEAD = 0.01
_GRACE_SECONDS = 1.0


class Player(Protocol):
    def move(self, games: Mapping[int, Game]) -> None:
        """Play or forfeit in each game. A game keeps its slot, the key, from move to move."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Entrant:
    """A player to be: a model file or `uci:COMMAND`. Without `nodes` it plays by the games' clock."""

    name: str
    nodes: int | None
    options: Mapping[str, str] = field(default_factory=dict)  # for an outside engine
    settings: SearchSettings = field(default_factory=SearchSettings)
    runtime: Runtime = field(default_factory=Runtime)
    layout: str | None = None  # for a model that does not state its own

    @property
    def is_engine(self) -> bool:
        return self.name.startswith(ENGINE_PREFIX)

    @cached_property
    def network(self) -> LoadedModel:
        """Workers share it."""
        return self.runtime.load(Path(self.name), layout=self.layout)

    @property
    def device(self) -> str:
        return CPU if self.is_engine or isinstance(self.network, Network) else self.runtime.device

    def seat(self, slots: int, variant: str) -> Player:
        return EnginePlayer(self, variant) if self.is_engine else ModelPlayer(self, slots)


class ModelPlayer:
    def __init__(self, entrant: Entrant, slots: int) -> None:
        compile_search()
        self._nodes = entrant.nodes
        memory = min(slots * (entrant.nodes or 50_000) * BYTES_PER_SIMULATION, max(1 << 30, slots << 22))
        self._forest = Forest(entrant.network, slots, memory, max(_BATCH // slots, 1), entrant.settings)

    def move(self, games: Mapping[int, Game]) -> None:
        forest, signals = self._forest, Signals()
        for slot, game in games.items():
            forest.set_game(slot, game.start, game.moves)
            forest.begin(slot, self._nodes)
        if self._nodes:
            forest.run()
        else:
            (game,) = games.values()
            limits = Limits(clock=game.clocks[game.board.turn], increment=game.control.increment if game.control else 0)
            think(forest, limits, signals, _OVERHEAD, lambda: None)
        for slot, game in games.items():
            move = move_to_chess(forest.lines(slot)[0].moves[0], game.board.chess960)
            game.play(move, time.perf_counter() - signals.began)

    def close(self) -> None:
        """It holds nothing but memory."""


class EnginePlayer:
    """An engine that fails forfeits the game, and is started anew for the next."""

    def __init__(self, entrant: Entrant, variant: str) -> None:
        self._entrant, self._variant = entrant, variant
        self._engine: chess.engine.SimpleEngine | None = self._start()

    def _start(self) -> chess.engine.SimpleEngine:
        return start_engine(self._entrant.name, self._entrant.options, self._variant)

    def _limit(self, game: Game) -> tuple[chess.engine.Limit, float]:
        """What the engine is told, and after how many seconds it counts as hanging."""
        if self._entrant.nodes or not game.control:
            return chess.engine.Limit(nodes=self._entrant.nodes), patience(self._entrant.nodes or 0)
        white, black, increment = game.clocks[chess.WHITE], game.clocks[chess.BLACK], game.control.increment
        limit = chess.engine.Limit(white_clock=white, black_clock=black, white_inc=increment, black_inc=increment)
        return limit, game.clocks[game.board.turn] + _GRACE_SECONDS

    def move(self, games: Mapping[int, Game]) -> None:
        for game in games.values():
            try:
                self._move(game)
            except (chess.engine.EngineTerminatedError, InputError):
                game.forfeit("crash")
            except TimeoutError:
                game.forfeit("time forfeit")
            except chess.engine.EngineError:
                game.forfeit("illegal move")
            if game.forfeited_by is not None:
                self.close()

    def _move(self, game: Game) -> None:
        engine = self._engine = self._engine or self._start()
        limit, seconds = self._limit(game)
        began = time.perf_counter()
        with ended_after(seconds, engine.close):
            move = engine.play(game.board, limit, game=game).move
        if not move or not game.board.is_legal(move):
            raise chess.engine.EngineError
        game.play(move, time.perf_counter() - began)

    def close(self) -> None:
        if self._engine:
            self._engine.close()
        self._engine = None
