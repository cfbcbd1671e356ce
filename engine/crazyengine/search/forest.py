"""The forest: search trees that run side by side and share each batch of the network.

An engine uses a forest of one tree, which adds many leaves to a batch. Self-play and matches use many trees that each
add one leaf, which fills the batch without weakening any search.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crazyengine.errors import InputError
from crazyengine.interfaces import Evaluator
from crazyengine.jit import Array, KernelLoader, compile_for
from crazyengine.rules.lookup import playable_variants
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.position import POSITION
from crazyengine.rules.variants import variant_with_code
from crazyengine.search.lines import LineReader
from crazyengine.search.roots import advance_root, begin_search
from crazyengine.search.scratch import allocate_scratch
from crazyengine.search.settings import settings_of_model
from crazyengine.search.tree import EDGE, EDGES_PER_NODE, NODE, ROOT, allocate_trees
from crazyengine.tunables import SearchSettings

# A forest needs about this much memory for each simulation of a search, with its reused subtree and its cache.
BYTES_PER_SIMULATION = 2000

_BYTES_PER_NODE = NODE.itemsize + POSITION.itemsize + EDGES_PER_NODE * EDGE.itemsize
_MIN_NODES = 2 * MAX_MOVES + 2  # A full tree is cut to half, and the root and its children must still fit.
_MAX_NODES = 2**31 // EDGES_PER_NODE  # The index of an edge has 32 bits.
_UNLIMITED_SIMULATIONS = 2**62
_NO_MOVES = np.zeros(0, np.int16)


class _GameAtRoot(NamedTuple):
    """The game that leads to a tree's root. The tree can be reused for a game that continues it."""

    start: Array  # It is compared by its fields, since a copy would leave any padding undefined.
    moves: list[int]


def _without_meaningless_clock(start: Array) -> Array:
    """Zero the half-move clock where no rule reads it, as in crazyhouse. GUIs disagree on it, but networks see it."""
    if not variant_with_code(start["variant"][0]).rules.n_move_rule:
        start = start.copy()
        start["halfmove_clock"] = 0
    return start


class Forest(LineReader):
    """`size` trees, which take about `memory` bytes with their cache. A forest may be used by one thread at a time.

    Call `set_game` and `begin` for each tree. Then call `run`, or `step` until it returns False, and read `lines`.
    In every method, `t` is the index of a tree.

    Each tree adds up to `leaves` positions to a batch. With `cached`, a position may get the evaluation of a
    transposition in any tree. Without it, no tree affects another. A kind of network that needs no batches may search
    a forest of one tree with several `threads`.
    Without `settings`, the search has the model's own. `load_kernel` compiles the kernels, or interprets them.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        size: int = 1,
        memory: int = 64 << 20,
        leaves: int = 16,
        settings: SearchSettings | None = None,
        cached: bool = True,
        *,
        threads: int = 1,
        load_kernel: KernelLoader = compile_for,
        simulations_per_step: int = 256,
        finds_mate_in_two: bool = True,
    ) -> None:
        kind = evaluator.layout.kind
        self.evaluator = kind.fastest_form(evaluator)
        # An integer among the settings would make Numba compile the search again.
        self._settings = SearchSettings._make(map(float, settings or settings_of_model(evaluator)))
        self._variant_codes = {variant.code for variant in playable_variants(evaluator.layout.variant)}

        cache_bytes = int(memory * kind.cache_share) if cached else None
        nodes_per_tree = (memory - (cache_bytes or 0)) // size // _BYTES_PER_NODE
        nodes_per_tree = min(max(nodes_per_tree, _MIN_NODES), _MAX_NODES)
        self._trees = allocate_trees(size, nodes_per_tree, has_tables=self._settings.shares_results)
        self._scratch = allocate_scratch(nodes_per_tree, simulations_per_step, finds_mate_in_two)

        self._simulations = kind.simulations(
            self.evaluator,
            self._trees,
            self._settings,
            self._scratch,
            load_kernel,
            leaves=leaves,
            cache_bytes=cache_bytes,
            threads=threads if size == 1 else 1,
        )
        new_indices = self._scratch.new_indices
        self._advance_root = load_kernel(
            advance_root, self._trees, tree_index=0, moves=_NO_MOVES, reuse_tree=True, new_indices=new_indices
        )
        self._begin_search = load_kernel(
            begin_search, self._trees, tree_index=0, simulations=0, considered_moves=0, reuse_tree=True
        )
        super().__init__(self._trees, self._settings, load_kernel)

        self._games: dict[int, _GameAtRoot] = {}
        self.clear()

    @property
    def evaluations(self) -> int:
        """How many positions the network has evaluated."""
        return self._simulations.evaluations

    def clear(self) -> None:
        """Forget every game, tree and evaluation."""
        self._simulations.clear()
        self._games.clear()
        self._trees.state["budget"] = 0

    def forget(self, t: int) -> None:
        """Let the tree's next game start with an empty tree, even if it seems to continue the last one."""
        self._games.pop(t, None)

    def set_game(self, t: int, start: Array, moves: Sequence[int]) -> None:
        """Put the tree's root after some legal `moves` from `start`, which is an array of one position.

        If this continues the tree's last game, the subtree of the new moves is reused.
        """
        # The kernels check no bounds, and a network has no inputs for another variant.
        if start["variant"][0] not in self._variant_codes:
            raise InputError(f"The model plays only {self.evaluator.layout.variant}.")
        start = _without_meaningless_clock(start)
        game = _GameAtRoot(start=start.copy(), moves=list(moves))
        last = self._games.get(t)
        state = self._trees.state[t]
        if last and np.array_equal(last.start, game.start) and last.moves == game.moves[: len(last.moves)]:
            reuse_tree = True
            new_moves = game.moves[len(last.moves) :]
        else:
            reuse_tree = False
            new_moves = game.moves
            self._trees.positions[t, ROOT] = start[0]
            state["root_ply"] = 0
        self._advance_root(self._trees, t, np.array(new_moves, np.int16), reuse_tree, self._scratch.new_indices)
        self._games[t] = game
        state["budget"] = 0

    def begin(
        self, t: int, simulations: int | None = None, only: Sequence[int] = (), thorough: bool = False, multipv: int = 1
    ) -> None:
        """Begin a PUCT search. Evaluating a new root is its first simulation, so one simulation gives the plain policy.

        `only` limits the root to some of its legal moves, like UCI's `searchmoves`. A `thorough` search goes on with
        the other moves after it has proven a short mate. At least `multipv` root moves get visits, as far as the
        simulations allow.
        """
        searchmoves = list(dict.fromkeys(only))
        budget = _UNLIMITED_SIMULATIONS if simulations is None else min(max(simulations, 1), _UNLIMITED_SIMULATIONS)
        considered_moves = 0  # Only a Gumbel search has any.
        reuse_tree = not searchmoves
        self._begin_search(self._trees, t, budget, considered_moves, reuse_tree)
        state = self._trees.state[t]
        state["searches_past_mate"] = thorough
        state["multipv"] = multipv
        state["searchmove_count"] = len(searchmoves)
        self._trees.searchmoves[t, : len(searchmoves)] = searchmoves

    def step(self) -> bool:
        """Run one batch of simulations, or a millisecond's worth. Returns False once every search has finished.

        Raises WorkFailedError if the network's output is not a number.
        """
        try:
            return self._simulations.step()
        except BaseException:
            # The trees may hold half-finished simulations, which would spoil the next search.
            self.clear()
            raise

    def run(self) -> None:
        """Finish every search that has begun."""
        while self.step():
            pass

    def simulations(self, t: int) -> int:
        """How many simulations the current search has run. Visits of a reused subtree do not count."""
        return int(self._trees.state[t]["simulations"])

    def seldepth(self, t: int) -> int:
        """The most plies that a simulation of the current search has gone down."""
        return int(self._trees.state[t]["seldepth"])

    def fullness(self, t: int) -> float:
        """The used share of the tree's fuller pool, from 0 to 1."""
        state = self._trees.state[t]
        node_share = state["node_count"] / self._trees.nodes.shape[1]
        edge_share = state["edge_count"] / self._trees.edges.shape[1]
        return float(max(node_share, edge_share))
