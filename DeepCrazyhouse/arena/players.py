"""The players of a match: a model through our search, or an outside UCI engine.

A `PlayerSpec` says who plays and with what limits. Each worker of a match creates its own `Player` from the spec.

A model that is limited by nodes can play many games in lockstep. Each game then has a slot, which is the index of its
tree in the player's forest, and the leaves of all trees are evaluated in one batch.
"""

import dataclasses
import functools
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import chess.engine

from crazyengine.errors import InputError
from crazyengine.inference import Network
from crazyengine.interfaces import Evaluator
from crazyengine.player.engine import Engine
from crazyengine.player.searcher import Searcher, TreeSetup
from crazyengine.player.styles import Style, style_of_model
from crazyengine.rules.lookup import playable_variants
from crazyengine.search.clock import SearchControl, SearchLimits
from crazyengine.search.forest import BYTES_PER_SIMULATION
from crazyengine.tunables import SearchSettings
from DeepCrazyhouse.arena.engines import ENGINE_PREFIX, kill_after, search_timeout, start_engine
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.arena.time_control import TimeControl
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.runtimes import Runtime

_MAX_LEAVES_PER_TREE = 16  # The most leaves that one tree adds to a batch.
_NODES_PER_EXTRA_LEAF = 400  # In lockstep, a tree adds one leaf to a batch, and one more for every this many nodes.
_MAX_FOREST_BYTES = 1 << 30
_MOVE_OVERHEAD_MILLISECONDS = 10
_GRACE_SECONDS = 1.0  # An engine is killed this long after its clock has run out.


class Player(Protocol):
    """What a match needs from either kind of player."""

    def move(self, games: Mapping[int, Game]) -> None:
        """Move or forfeit in each of the games, which are keyed by slot. A game keeps its slot until it ends."""

    def interrupt(self) -> None:
        """End a search early, from another thread. The player and its games cannot be used afterwards."""

    def close(self) -> None:
        """End the player's process, if it has one."""


@dataclass(frozen=True)
class PlayerSpec:
    """The description of a player, from which any number of equal players can be created."""

    name: str  # The path of a model, or `uci:COMMAND`.
    nodes: int | None  # The limit for each move. With None, the player uses the game's clock.
    options: Mapping[str, str] = field(default_factory=dict)  # The UCI options of an outside engine.
    settings: SearchSettings | None = None  # None takes the model's own.
    style: Style | None = None  # For a player with a node limit. None takes the model's own way of playing.
    time_control: TimeControl | None = None  # For time odds. It replaces that of the match.
    runtime: Runtime = field(default_factory=Runtime)
    layout: str | None = None  # The input layout of a model that does not state its own.
    loaded_network: Evaluator | None = None  # The model, if it is loaded already.

    @property
    def is_engine(self) -> bool:
        return self.name.startswith(ENGINE_PREFIX)

    @property
    def repeats_itself(self) -> bool:
        """Whether the player is known to answer the same moves in the same way, as a model with a node limit does."""
        return not self.is_engine and self.nodes is not None

    @functools.cached_property
    def network(self) -> Evaluator:
        """The model, which is loaded once and shared by all players of this spec."""
        return self.loaded_network or self.runtime.load(Path(self.name), layout=self.layout)

    def with_settings(self, settings: SearchSettings) -> "PlayerSpec":
        """The same player with other search constants. The model is not loaded again."""
        return dataclasses.replace(self, settings=settings, loaded_network=self.network)

    @property
    def device(self) -> str:
        """The device on which PyTorch evaluates the model, or the CPU if PyTorch is not used."""
        if self.depends_on_batch and not isinstance(self.network, Network):
            return self.runtime.device
        return CPU

    @property
    def depends_on_batch(self) -> bool:
        """Whether the rounding of an evaluation may change with the size of its batch, as in PyTorch and on a GPU."""
        if self.is_engine or not self.network.layout.kind.runs_on_gpu:
            return False
        return not isinstance(self.network, Network) or self.network.is_on_gpu

    @property
    def tree_bytes(self) -> int:
        return min((self.nodes or 1) * BYTES_PER_SIMULATION, _MAX_FOREST_BYTES)

    @property
    def lockstep_leaves(self) -> int:
        """The leaves that each tree adds to a batch.

        This number changes which moves the search finds, so it must not depend on how many games are played at once.
        """
        extra_leaves = (self.nodes or 0) // _NODES_PER_EXTRA_LEAF
        return min(1 + extra_leaves, _MAX_LEAVES_PER_TREE)

    def max_slots(self, batch_size: int) -> int:
        """The number of games in lockstep that fills a batch, as far as memory allows."""
        slots_in_batch = batch_size // self.lockstep_leaves
        slots_in_memory = _MAX_FOREST_BYTES // self.tree_bytes
        return max(min(slots_in_batch, slots_in_memory), 1)

    def create_player(self, slots: int | None, variant: str, chess960: bool = False) -> Player:
        """Create a player for one game at a time, or a model's player for `slots` games in lockstep."""
        if self.is_engine:
            return EnginePlayer(self, variant, chess960=chess960)
        if self.nodes is None:
            return ClockPlayer(self, variant)
        return ModelPlayer(self, slots)


class ModelPlayer:
    """A model with a node limit.

    Its move depends only on the game at hand. Earlier games, other slots and their number have no influence.
    """

    def __init__(self, spec: PlayerSpec, slots: int | None) -> None:
        self._style = spec.style or style_of_model(spec.network)
        self._limits = SearchLimits(nodes=spec.nodes)
        self._in_lockstep = slots is not None
        self._game_in_slot: dict[int, Game] = {}
        self._control = SearchControl()
        leaves = spec.lockstep_leaves if self._in_lockstep else _MAX_LEAVES_PER_TREE
        setup = TreeSetup(spec.network, spec.settings, (slots or 1) * spec.tree_bytes, leaves, slots=slots)
        self._searcher = Searcher.of(setup.for_style(self._style), log.warning)

    def move(self, games: Mapping[int, Game]) -> None:
        self._control.release()  # The time for the move is counted from here.
        for slot, game in games.items():
            if self._game_in_slot.get(slot) is not game:
                self._start_game(slot, game)
        for slot, move in self._searcher.moves_to_play(games, self._limits, self._style, self._control).items():
            games[slot].play(move, seconds=time.perf_counter() - self._control.began)

    def interrupt(self) -> None:
        self._control.stop()

    def close(self) -> None:
        """Do nothing, since a model has no process to end."""

    def _start_game(self, slot: int, game: Game) -> None:
        """Give a slot to a game, and forget what its earlier game has left in the tree and in the cache."""
        self._game_in_slot[slot] = game
        if self._in_lockstep:
            self._searcher.forest.forget(slot)
        else:
            self._searcher.forest.clear()


class ClockPlayer:
    """A model on the clock, which plays as the UCI engine does."""

    def __init__(self, spec: PlayerSpec, variant: str) -> None:
        self._engine = Engine(spec.network, settings=spec.settings, notify=lambda _: None)
        self._engine.configure({"Move Overhead": _MOVE_OVERHEAD_MILLISECONDS})
        self._engine.prepare(playable_variants(variant)[0].name, wait=True)
        self._control = SearchControl()
        self._game: Game | None = None

    def move(self, games: Mapping[int, Game]) -> None:
        (game,) = games.values()
        if game is not self._game:
            self._game = game
            self._engine.new_game()
        turn = game.board.turn
        limits = SearchLimits(clock=game.clocks[turn], increment=game.increment(turn), moves_to_go=game.moves_to_go)
        self._control.release()  # The time for the move is counted from here.
        (best,) = self._engine.search(game.board, limits, self._control, plays=True)
        if not self._control.stopped:
            game.play(best["pv"][0], seconds=time.perf_counter() - self._control.began)

    def interrupt(self) -> None:
        self._control.stop()

    def close(self) -> None:
        self._engine.close()


class EnginePlayer:
    """An outside UCI engine, which gets `ucinewgame` before each game.

    An engine that crashes, hangs or gives an illegal move forfeits the game, and is started again for the next one.
    """

    def __init__(self, spec: PlayerSpec, variant: str, chess960: bool) -> None:
        self._nodes = spec.nodes
        self._start_engine = functools.partial(start_engine, spec.name, spec.options, variant, chess960=chess960)
        self._engine: chess.engine.SimpleEngine | None = self._start_engine()

    def move(self, games: Mapping[int, Game]) -> None:
        for game in games.values():
            try:
                self._move(game)
            except (chess.engine.EngineTerminatedError, InputError):  # InputError means that a restart has failed.
                game.forfeit("crash")
            except TimeoutError:
                game.time_out()
                self.close()  # The engine was killed, so it needs a restart even if the game is drawn.
            except chess.engine.EngineError:
                game.forfeit("illegal move")
            if game.forfeited_by is not None:
                self.close()

    def interrupt(self) -> None:
        engine = self._engine  # The worker's thread may set the attribute to None at any moment.
        if engine:
            engine.close()

    def close(self) -> None:
        if self._engine:
            self._engine.close()
        self._engine = None

    def _move(self, game: Game) -> None:
        if self._engine is None:
            self._engine = self._start_engine()
        engine = self._engine
        limit, timeout = self._limit_and_timeout(game)
        began = time.perf_counter()
        with kill_after(timeout, engine.close):
            move = engine.play(game.board, limit, game=game).move
        if not move or not game.board.is_legal(move):
            raise chess.engine.EngineError
        game.play(move, seconds=time.perf_counter() - began)

    def _limit_and_timeout(self, game: Game) -> tuple[chess.engine.Limit, float]:
        """The limits of the `go` command, and the seconds after which the engine counts as hanging."""
        if self._nodes or not game.time_control:
            return chess.engine.Limit(nodes=self._nodes), search_timeout(self._nodes or 0)
        limit = chess.engine.Limit(
            white_clock=game.clocks[chess.WHITE],
            black_clock=game.clocks[chess.BLACK],
            white_inc=game.increment(chess.WHITE),
            black_inc=game.increment(chess.BLACK),
            remaining_moves=game.moves_to_go,
        )
        return limit, game.clocks[game.board.turn] + _GRACE_SECONDS
