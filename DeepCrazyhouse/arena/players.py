"""The players of a match: a model through our search, or an outside UCI engine.

A `PlayerSpec` says who plays and with what limits. Each worker of a match creates its own `Player` from the spec.

A model that is limited by nodes can play many games in lockstep. Each game then has a slot, which is the index of its
tree in the player's forest, and the leaves of all trees are evaluated in one batch.
"""

import dataclasses
import functools
import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import chess.engine
import numpy as np

from crazyengine.errors import InputError
from crazyengine.inference import Network
from crazyengine.interfaces import Evaluator
from crazyengine.player.engine import Engine
from crazyengine.player.styles import Style, draw_line, style_of_model
from crazyengine.rules.boards import move_to_chess
from crazyengine.rules.variants import playable_variants
from crazyengine.search.clock import SearchControl, SearchLimits
from crazyengine.search.forest import BYTES_PER_SIMULATION, Forest, compile_search
from crazyengine.search.lines import Line
from crazyengine.sparse.network import SparseNetwork
from crazyengine.tunables import SearchSettings
from DeepCrazyhouse.arena.engines import ENGINE_PREFIX, kill_after, search_timeout, start_engine
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.arena.time_control import TimeControl
from DeepCrazyhouse.devices import CPU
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
        return self.runtime.load(Path(self.name), layout=self.layout)

    def with_settings(self, settings: SearchSettings) -> "PlayerSpec":
        """The same player with other search constants. The model is not loaded again."""
        other = dataclasses.replace(self, settings=settings)
        vars(other)["network"] = self.network
        return other

    @property
    def device(self) -> str:
        """The device on which PyTorch evaluates the model, or the CPU if PyTorch is not used."""
        if self.is_engine or isinstance(self.network, Network | SparseNetwork):
            return CPU
        return self.runtime.device

    @property
    def depends_on_batch(self) -> bool:
        """Whether the rounding of an evaluation may change with the size of its batch, as in PyTorch and on a GPU."""
        if self.is_engine or isinstance(self.network, SparseNetwork):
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

    Its move depends only on the game at hand. Earlier games, the games in the other slots and the
    number of slots have no influence.
    """

    def __init__(self, spec: PlayerSpec, slots: int | None) -> None:
        compile_search(spec.network)
        self._style = spec.style or style_of_model(spec.network)
        self._nodes = min(spec.nodes or 1, self._style.nodes) if self._style.nodes else spec.nodes
        self._in_lockstep = slots is not None
        self._game_in_slot: dict[int, Game] = {}
        self._control = SearchControl()
        trees = slots or 1
        leaves = spec.lockstep_leaves if self._in_lockstep else _MAX_LEAVES_PER_TREE
        # Games in lockstep get no evaluation cache, because through it one game would change another's evaluations.
        self._forest = Forest(
            spec.network, trees, trees * spec.tree_bytes, leaves, spec.settings, cached=not self._in_lockstep
        )

    def move(self, games: Mapping[int, Game]) -> None:
        self._control.release()  # The time for the move is counted from here.
        for slot, game in games.items():
            self._begin_search(slot, game)
        self._search_to_node_limit()
        if self._control.stopped:
            return
        for slot, game in games.items():
            move = move_to_chess(self._line_to_play(slot, game).moves[0], game.board.chess960)
            game.play(move, seconds=time.perf_counter() - self._control.began)

    def interrupt(self) -> None:
        self._control.stop()

    def close(self) -> None:
        """A model has no process to end."""

    def _begin_search(self, slot: int, game: Game) -> None:
        """The slot's tree is reused from move to move, but nothing is kept from an earlier game."""
        if self._game_in_slot.get(slot) is not game:
            self._game_in_slot[slot] = game
            if self._in_lockstep:
                self._forest.forget(slot)
            else:
                self._forest.clear()
        self._forest.set_game(slot, game.start, game.moves)
        self._forest.begin(slot, self._nodes)

    def _search_to_node_limit(self) -> None:
        while self._forest.step():
            if self._control.stopped:
                return

    def _line_to_play(self, slot: int, game: Game) -> Line:
        temperature = self._style.temperature_at(game.board.fullmove_number)
        if not temperature:
            return self._forest.lines(slot)[0]
        # The game is the seed, so that a match with a temperature can be repeated too.
        rng = np.random.default_rng([zlib.crc32(game.board.fen().encode()), *game.moves])
        return draw_line(self._forest, slot, temperature, rng)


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
