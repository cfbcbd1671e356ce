"""Trees that search in lockstep and share each batch of the evaluator."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import chess
import numpy as np

from crazyengine.encoding.layouts import Layout, find_layout
from crazyengine.encoding.policy import PolicyOrder
from crazyengine.errors import InputError
from crazyengine.inference import POLICY, VALUE, WDL
from crazyengine.jit import Array, unchecked
from crazyengine.rules.boards import position_from_board
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.position import POSITION
from crazyengine.rules.variants import CRAZYHOUSE
from crazyengine.search.cache import new_cache
from crazyengine.search.lines import Line, read_line, root_merits
from crazyengine.search.roots import advance, start_search
from crazyengine.search.settings import SearchSettings
from crazyengine.search.simulate import LEAF, Trees, Work, absorb, gather
from crazyengine.search.tree import EDGE, MAX_DEPTH, NODE, NONE, REMEMBERED_PLIES, ROOT, TREE

_UNLIMITED = 2**62
_EDGES_PER_NODE = 40
BYTES_PER_SIMULATION = 2000  # room for the reused subtree and the cache too
_SMALLEST_TREE = 2 * MAX_MOVES + 2  # nodes: the root and its children must fit in half of them
_CACHE_SHARE = 0.2
_NO_ROWS = np.zeros((0, 1), np.float32)


class Evaluator(Protocol):
    """What a search needs of a network. `crazyengine.inference.Network` is one."""

    @property
    def layout(self) -> Layout: ...
    @property
    def policy(self) -> PolicyOrder: ...
    @property
    def outputs(self) -> Sequence[str]: ...
    def __call__(self, planes: Array, outputs: Sequence[str], /) -> Mapping[str, Array]: ...


class ConstantEvaluator:
    """Finds every position level and every move alike. For benchmarks, and for the solver alone."""

    outputs = (VALUE, POLICY)

    def __init__(self, layout: Layout) -> None:
        self.layout, self.policy = layout, layout.policy()
        self._zeros = np.zeros((0, self.policy.size), np.float32)

    def __call__(self, planes: Array, outputs: Sequence[str], /) -> Mapping[str, Array]:
        if len(self._zeros) < len(planes):
            self._zeros = np.zeros((len(planes), self.policy.size), np.float32)
        return {VALUE: np.zeros((len(planes), 1), np.float32), POLICY: self._zeros[: len(planes)]}


def _table(output: Array, rows: int, width: int) -> Array:
    """An evaluator's output in the one form that the kernel takes on trust."""
    return np.ascontiguousarray(output, np.float32).reshape(rows, width)


def _without_meaningless_clock(start: Array) -> Array:
    """Crazyhouse has no fifty-move rule, and GUIs disagree on a FEN's half-move clock there. Networks do see it."""
    if start["variant"][0] == CRAZYHOUSE:
        start = start.copy()
        start["halfmove_clock"] = 0
    return start


class Forest:
    """`size` trees, which take about `memory` bytes with their cache. One forest serves one thread.

    Each tree adds up to `leaves` positions to a batch.
    With `cached`, a position may get the evaluation of its twin in any tree. Without, no tree affects another.
    For each tree, call `set_game` and `begin`. Then `run`, or `step` until it says False, and read the results.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        size: int = 1,
        memory: int = 64 << 20,
        leaves: int = 16,
        settings: SearchSettings = SearchSettings(),  # noqa: B008 (a tuple)
        cached: bool = True,
    ) -> None:
        self.evaluator, self._settings = evaluator, SearchSettings(*map(float, settings))
        self.evaluations = 0
        node_bytes = NODE.itemsize + POSITION.itemsize + _EDGES_PER_NODE * EDGE.itemsize
        cache_bytes = int(memory * _CACHE_SHARE) if cached else 0
        nodes = min(max((memory - cache_bytes) // size // node_bytes, _SMALLEST_TREE), 2**31 // _EDGES_PER_NODE)
        self._trees = Trees(
            np.zeros(size, TREE),
            np.zeros((size, nodes), NODE),
            np.zeros((size, nodes * _EDGES_PER_NODE), EDGE),
            np.zeros((size, nodes), POSITION),
            np.zeros((size, REMEMBERED_PLIES + MAX_DEPTH), np.int64),
            *(np.zeros((size, MAX_MOVES), kind) for kind in (np.int16, np.float64, np.int64)),
        )
        rows = leaves * size
        self._work = Work(
            np.zeros(rows, LEAF),
            np.zeros((rows, evaluator.layout.channels, 64), np.float32),
            np.zeros(4, POSITION),
            np.zeros((4, MAX_MOVES), np.int16),
            np.zeros(MAX_MOVES),
            np.zeros(MAX_MOVES, np.float32),
            leaves,
        )
        self._planes = self._work.planes.reshape(rows, -1, 8, 8)
        self._cache = new_cache(cache_bytes)
        self._outputs = [name for name in (VALUE, POLICY, WDL) if name in evaluator.outputs]
        shared = self._trees, self._settings
        looked_up = self._cache if cached else new_cache(0)  # nothing is ever found in a cache that nobody writes
        self._gather_arguments = *shared, looked_up, evaluator.layout.encoder(), evaluator.policy.index, self._work
        self._gather = unchecked(gather, *self._gather_arguments)
        self._absorb = unchecked(absorb, *shared, self._cache, self._work, _NO_ROWS, _NO_ROWS, _NO_ROWS)
        self.clear()

    def clear(self) -> None:
        """Forget every game, tree and evaluation."""
        # As if the whole ring had been overwritten. Writing starts at its beginning, as in a new forest.
        ring = len(self._cache.priors)
        self._cache.written[0] = (self._cache.written[0] // ring + 2) * ring
        self._games: dict[int, tuple[bytes, list[int]]] = {}
        self._trees.states["budget"] = 0

    def forget(self, t: int) -> None:
        """The next game of tree `t` starts with an empty tree, even if it seems to continue the last."""
        self._games.pop(t, None)

    def set_game(self, t: int, start: Array, moves: Sequence[int]) -> None:
        """Put tree `t` after legal `moves` from an array of one position. If its game went on, its subtree is kept."""
        start = _without_meaningless_clock(start)
        earlier_start, played = self._games.get(t, (b"", []))
        goes_on = earlier_start == start.tobytes() and list(moves[: len(played)]) == played
        if not goes_on:
            self._trees.positions[t, ROOT], self._trees.states[t]["ply"], played = start[0], 0, []
        advance(self._trees, t, np.array(moves[len(played) :], np.int16), goes_on)
        self._games[t] = start.tobytes(), list(moves)
        self._trees.states[t]["budget"] = 0

    def begin(
        self, t: int, simulations: int | None = None, only: Sequence[int] = (), thorough: bool = False, multipv: int = 1
    ) -> None:
        """Start a PUCT search, limited to `only` those legal moves if given.

        Evaluating a new root is the first simulation, and a budget of one gives the plain policy.
        A `thorough` search goes on with the other moves after proving a short win.
        At least `multipv` root moves get visits, as far as the budget allows.
        """
        only, simulations = list(dict.fromkeys(only)), _UNLIMITED if simulations is None else simulations
        start_search(self._trees, t, min(max(simulations, 1), _UNLIMITED), 0, not only)
        state = self._trees.states[t]
        state["thorough"], state["allowed"] = thorough, len(only)
        state["multipv"] = multipv
        self._trees.allowed[t, : len(only)] = only

    def step(self) -> bool:
        """Evaluate one batch. False once every search has finished. Raises InputError for an evaluation of NaN."""
        rows = self._gather(*self._gather_arguments)
        if rows > 0:
            try:
                self._evaluate(rows)
            except BaseException:
                self.clear()  # the trees hold half-finished simulations
                raise
        return bool(rows != NONE)

    def _evaluate(self, rows: int) -> None:
        out = self.evaluator(self._planes[:rows], self._outputs)
        values, logits = _table(out[VALUE], rows, 1), _table(out[POLICY], rows, self.evaluator.policy.size)
        wdl = _table(out[WDL], rows, 3) if WDL in out else _NO_ROWS
        if not self._absorb(self._trees, self._settings, self._cache, self._work, values, logits, wdl):
            raise InputError("The network's output is not a number.")
        self.evaluations += rows

    def run(self) -> None:
        while self.step():
            pass

    def simulations(self, t: int) -> int:
        return int(self._trees.states[t]["simulations"])

    def deepest(self, t: int) -> int:
        return int(self._trees.states[t]["deepest"])

    def fullness(self, t: int) -> float:
        state = self._trees.states[t]
        return float(max(state["nodes"] / self._trees.nodes.shape[1], state["edges"] / self._trees.edges.shape[1]))

    def _root_edges(self, t: int) -> Array:
        root = self._trees.nodes[t, ROOT]
        return self._trees.edges[t, root["first_edge"] : root["first_edge"] + root["edge_count"]]

    def lines(self, t: int, count: int = 1) -> list[Line]:
        """The best root moves, starting with the one to play. There are none if the game is over."""
        nodes, edges = self._trees.nodes[t], self._trees.edges[t]
        merits = np.empty(len(self._root_edges(t)))
        root_merits(self._trees, t, self._settings, merits)
        places = np.argsort(-merits, kind="stable")[:count].tolist()
        return [read_line(nodes, edges, place, self._work.moves[0, :MAX_DEPTH]) for place in places]


def compile_search() -> None:
    """Load or compile every kernel of a search, so that none is on a clock."""
    forest = Forest(ConstantEvaluator(find_layout(None, "chess")), memory=0)
    forest.set_game(0, position_from_board(chess.Board()), [])
    forest.begin(0, 3)
    forest.run()
    forest.lines(0)
