"""Who plays: a model through our search, or an outside UCI engine."""

import functools
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import chess.engine

from crazyengine.errors import InputError
from crazyengine.inference import Network
from crazyengine.rules.boards import move_to_chess
from crazyengine.search.clock import SearchControl, SearchLimits, think
from crazyengine.search.forest import BYTES_PER_SIMULATION, Forest, compile_search
from crazyengine.search.settings import SearchSettings
from DeepCrazyhouse.arena.engines import ENGINE_PREFIX, kill_after, search_timeout, start_engine
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.nets.runtimes import LoadedModel, Runtime

_BATCH = 16
_NODES_PER_LEAF = 400  # in lockstep: a search gives a batch one more leaf for so many of its nodes
_NODES_BY_THE_CLOCK = 50_000  # what a tree has room for
_FOREST_BYTES = 1 << 30
_OVERHEAD = 0.01
_GRACE_SECONDS = 1.0


class Player(Protocol):
    def move(self, games: Mapping[int, Game]) -> None:
        """Play or forfeit in each game. A game keeps its slot, the key, from move to move."""

    def interrupt(self) -> None:
        """End a move early, from another thread. The player and its games are of no use afterwards."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class PlayerSpec:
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

    @functools.cached_property
    def network(self) -> LoadedModel:
        """Workers share it."""
        return self.runtime.load(Path(self.name), layout=self.layout)

    @property
    def device(self) -> str:
        return CPU if self.is_engine or isinstance(self.network, Network) else self.runtime.device

    @property
    def depends_on_batch(self) -> bool:
        """Whether the rounding of an evaluation may change with its batch's size, as in PyTorch and on a GPU."""
        if self.is_engine:
            return False
        return not isinstance(self.network, Network) or self.network.provider != "CPUExecutionProvider"

    @property
    def tree_bytes(self) -> int:
        return min((self.nodes or _NODES_BY_THE_CLOCK) * BYTES_PER_SIMULATION, _FOREST_BYTES)

    @property
    def lockstep_leaves(self) -> int:
        """What each tree adds to a batch. It shapes the search, so it must not follow the number of trees."""
        return min(1 + (self.nodes or 0) // _NODES_PER_LEAF, _BATCH)

    def most_slots(self, batch_size: int) -> int:
        """How many games in lockstep fill a batch, as far as memory allows."""
        return max(min(batch_size // self.lockstep_leaves, _FOREST_BYTES // self.tree_bytes), 1)

    def create_player(self, slots: int | None, variant: str, chess960: bool = False) -> Player:
        """A model for so many `slots` in lockstep or, without them, any player for one game at a time."""
        return EnginePlayer(self, variant, chess960) if self.is_engine else ModelPlayer(self, slots)


class ModelPlayer:
    """Its moves by nodes depend on the game alone: not on earlier games, nor on the other slots or their number."""

    def __init__(self, entrant: PlayerSpec, slots: int | None) -> None:
        compile_search()
        self._nodes = entrant.nodes
        self._is_alone = slots is None
        self._seated: dict[int, Game] = {}
        self._signals = SearchControl()
        trees = slots or 1
        leaves = _BATCH if self._is_alone else entrant.lockstep_leaves
        # Through a shared cache, one game would change the evaluations of another.
        self._forest = Forest(
            entrant.network, trees, trees * entrant.tree_bytes, leaves, entrant.settings, cached=self._is_alone
        )

    def _begin(self, slot: int, game: Game) -> None:
        if self._seated.get(slot) is not game:
            self._seated[slot] = game
            if self._is_alone:
                self._forest.clear()
            else:
                self._forest.forget(slot)
        self._forest.set_game(slot, game.start, game.moves)
        self._forest.begin(slot, self._nodes)

    def move(self, games: Mapping[int, Game]) -> None:
        forest = self._forest
        signals = self._signals
        signals.release()
        for slot, game in games.items():
            self._begin(slot, game)
        if self._nodes:
            while forest.step() and not signals.stopped:
                pass
        else:
            (game,) = games.values()
            increment = game.control.increment if game.control else 0
            limits = SearchLimits(clock=game.clocks[game.board.turn], increment=increment, moves_to_go=game.moves_to_go)
            think(forest, limits, signals, _OVERHEAD, lambda: None)
        if signals.stopped:
            return
        for slot, game in games.items():
            move = move_to_chess(forest.lines(slot)[0].moves[0], game.board.chess960)
            game.play(move, time.perf_counter() - signals.began)

    def interrupt(self) -> None:
        self._signals.stop()

    def close(self) -> None:
        """It holds nothing but memory."""


class EnginePlayer:
    """An engine that fails forfeits the game, and is started anew for the next. Each game begins with `ucinewgame`."""

    def __init__(self, entrant: PlayerSpec, variant: str, chess960: bool) -> None:
        self._entrant = entrant
        self._start = functools.partial(start_engine, entrant.name, entrant.options, variant, chess960)
        self._engine: chess.engine.SimpleEngine | None = self._start()

    def _limit(self, game: Game) -> tuple[chess.engine.Limit, float]:
        """What the engine is told, and after how many seconds it counts as hanging."""
        if self._entrant.nodes or not game.control:
            return chess.engine.Limit(nodes=self._entrant.nodes), search_timeout(self._entrant.nodes or 0)
        limit = chess.engine.Limit(
            white_clock=game.clocks[chess.WHITE],
            black_clock=game.clocks[chess.BLACK],
            white_inc=game.control.increment,
            black_inc=game.control.increment,
            remaining_moves=game.moves_to_go,
        )
        return limit, game.clocks[game.board.turn] + _GRACE_SECONDS

    def move(self, games: Mapping[int, Game]) -> None:
        for game in games.values():
            try:
                self._move(game)
            except (chess.engine.EngineTerminatedError, InputError):
                game.forfeit("crash")
            except TimeoutError:
                game.overstep()
                self.close()  # also after a draw, since it was killed
            except chess.engine.EngineError:
                game.forfeit("illegal move")
            if game.forfeited_by is not None:
                self.close()

    def _move(self, game: Game) -> None:
        engine = self._engine = self._engine or self._start()
        limit, seconds = self._limit(game)
        began = time.perf_counter()
        with kill_after(seconds, engine.close):
            move = engine.play(game.board, limit, game=game).move
        if not move or not game.board.is_legal(move):
            raise chess.engine.EngineError
        game.play(move, time.perf_counter() - began)

    def interrupt(self) -> None:
        if engine := self._engine:
            engine.close()

    def close(self) -> None:
        if self._engine:
            self._engine.close()
        self._engine = None
