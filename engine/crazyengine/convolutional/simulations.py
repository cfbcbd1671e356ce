"""Simulations in batches: the two kernels that run before and after each call of the network.

`select_leaves` begins simulations in every tree. Each walks down to a leaf and gives it its edges. If the rules or the
cache know the leaf's value, the simulation is backed up at once. Otherwise the leaf's planes go into the batch. When
the network has evaluated the batch, `back_up_leaves` gives each leaf its priors and finishes its simulation.
"""

import math
from typing import NamedTuple

import numpy as np

from crazyengine.convolutional.cache import (
    EvaluationCache,
    allocate_cache,
    cache_key,
    clear_cache,
    prefetch_entry,
    probe,
    store,
)
from crazyengine.convolutional.layout import as_plane_layout
from crazyengine.convolutional.planes import Encoder, encode
from crazyengine.encoding.policy import policy_label
from crazyengine.errors import WorkFailedError
from crazyengine.interfaces import POLICY, VALUE, WDL, Evaluator
from crazyengine.jit import Array, KernelLoader, as_float64, constant, inline, kernel
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.outcome import ONGOING
from crazyengine.search.backup import back_up, cancel_descent
from crazyengine.search.compaction import make_room
from crazyengine.search.descent import begin_descent, descend, expand, is_searching, prepare_root
from crazyengine.search.puct import set_priors
from crazyengine.search.scratch import SearchScratch
from crazyengine.search.solver import is_solved
from crazyengine.search.tree import NONE, ROOT, Outlook, Tree, TreeArrays, has_room, tree_at
from crazyengine.tunables import SearchSettings

ALL_FINISHED = constant(-1)  # `select_leaves` returns this in place of a number of leaves.

_NO_ROWS = np.zeros((0, 1), np.float32)
_LEAF = np.dtype([("tree", np.int32), ("node", np.int32)])

# A tree may add one leaf to a batch for every 8 visits of its root. A small tree that took more would grow only wide.
_VISITS_PER_LEAF = 8


class LeafBatch(NamedTuple):
    """The leaves that await their evaluation, each with its row of the network's input."""

    leaves: Array
    planes: Array  # [rows, channels, 64]
    leaves_per_tree: int
    move_logits: Array  # Scratch, with a float32 for each move of a leaf.


@inline
def _back_up_leaf(tree: Tree, index: int, draw_probability: float) -> None:
    value = as_float64(tree.nodes[index].network_value)
    back_up(tree, index, Outlook(value, value, as_float64(draw_probability)))


@inline
def _finish_without_network(tree: Tree, index: int, cache: EvaluationCache, scratch: SearchScratch) -> bool:
    """Expand a leaf, and back it up if the rules or the cache know its value. Returns whether they did."""
    node = tree.nodes[index]
    key = cache_key(tree.positions[index], node.key)
    draw_probability = 0.0

    # A descent also ends at a node that is proven, or that has edges but lies at the greatest depth.
    # Neither is expanded now.
    needs_expansion = node.proof == ONGOING and node.edge_count == 0
    if needs_expansion:
        prefetch_entry(cache, key)
        expand(tree, index, scratch.moves)

    # Expanding the node may have proven it.
    if needs_expansion and node.proof == ONGOING:
        # The root is never taken from the cache: it should be evaluated with its true history, and may lack moves.
        entry_index = NONE if index == ROOT else probe(cache, key, node, tree.edges)
        if entry_index == NONE:
            return False
        draw_probability = cache.entries[entry_index].draw_probability

    _back_up_leaf(tree, index, draw_probability)
    return True


@kernel
def select_leaves(
    trees: TreeArrays,
    settings: SearchSettings,
    cache: EvaluationCache,
    encoder: Encoder,
    batch: LeafBatch,
    scratch: SearchScratch,
) -> int:
    """Fill the batch with leaves of the trees that are still searching. Returns how many, or ALL_FINISHED.

    The number may be 0 while the search goes on, if none of the simulations needed the network.
    """
    row = 0
    any_tree_searches = False
    for tree_index in range(len(trees.state)):
        tree = tree_at(trees, tree_index)
        state = tree.state
        if not is_searching(state):
            continue
        any_tree_searches = True

        if not has_room(tree, 1):
            make_room(tree, scratch.new_indices)
        root = tree.nodes[ROOT]
        if root.edge_count and not state.root_is_prepared:
            prepare_root(tree, settings, scratch, wants_mate_in_two=True)

        leaf_quota = min(batch.leaves_per_tree, 1 + root.visits // _VISITS_PER_LEAF)
        end_row = row + leaf_quota
        # Simulations that need no evaluation do not fill the batch, so they have a limit of their own.
        for _ in range(leaf_quota + scratch.simulations_per_call):
            state.is_solved = is_solved(tree)
            if row == end_row or not is_searching(state) or not has_room(tree, 1):
                break
            begin_descent(tree, 1)
            index = descend(tree, ROOT, settings)
            if index == NONE:
                cancel_descent(tree)
                break
            state.simulations += 1
            if _finish_without_network(tree, index, cache, scratch):
                continue

            encode(tree.positions[index], encoder, batch.planes[row])
            batch.leaves[row].tree = tree_index
            batch.leaves[row].node = index
            row += 1
            tree.nodes[index].awaits_evaluation = True
            tree.nodes[index].q_for_parent = -math.inf
    return row if any_tree_searches else ALL_FINISHED


@inline
def _draw_probability(wdl_logits: Array, row: int) -> float:
    """The softmax of loss, draw and win, for the draw. Without a WDL head it is 0."""
    if len(wdl_logits) == 0:
        return 0.0
    loss = wdl_logits[row, 0]
    draw = wdl_logits[row, 1]
    win = wdl_logits[row, 2]
    return 1 / (1 + math.exp(loss - draw) + math.exp(win - draw))


@kernel
def back_up_leaves(
    trees: TreeArrays,
    settings: SearchSettings,
    cache: EvaluationCache,
    policy_index: Array,
    batch: LeafBatch,
    values: Array,
    policy_logits: Array,
    wdl_logits: Array,
) -> bool:
    """Finish the simulations of a batch. Returns False if an evaluation is not a number.

    `policy_index` says where each move's label stands in the policy. The last three arrays are the network's
    float32 outputs, with one row for each leaf. `wdl_logits` has no rows if there is no such head.
    """
    for row in range(len(values)):
        tree = tree_at(trees, batch.leaves[row].tree)
        index = batch.leaves[row].node
        node = tree.nodes[index]
        position = tree.positions[index]

        # Unsigned indices spare Numba's tests for negative ones.
        leaf_logits = policy_logits[row]
        node_edges = tree.edges[node.first_edge : node.first_edge + node.edge_count]
        for i in range(len(node_edges)):
            label = np.uint16(policy_label(position, node_edges[i].move))
            batch.move_logits[i] = leaf_logits[np.uint16(policy_index[label])]
        priors_are_finite = set_priors(node, tree.edges, batch.move_logits, settings)

        value = values[row, 0]
        draw_probability = _draw_probability(wdl_logits, row)
        if not (priors_are_finite and math.isfinite(value + draw_probability)):
            return False
        node.network_value = min(max(value, -1.0), 1.0)
        node.awaits_evaluation = False
        if index != ROOT:
            store(cache, cache_key(position, node.key), node, tree.edges, draw_probability)
        _back_up_leaf(tree, index, draw_probability)
    return True


def _as_matrix(output: Array, rows: int, columns: int) -> Array:
    """The first rows of a network's output, in the type and shape that the kernel takes for granted."""
    return np.ascontiguousarray(output[:rows], np.float32).reshape(rows, columns)


class BatchedSimulations:
    """Runs the simulations of a forest with a network that evaluates batches.

    Each tree adds up to `leaves` positions to a batch. With `cache_bytes` of None, no evaluation is used twice.
    `threads` has no effect, since the evaluator has its own.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        trees: TreeArrays,
        settings: SearchSettings,
        scratch: SearchScratch,
        load_kernel: KernelLoader,
        *,
        leaves: int,
        cache_bytes: int | None,
        threads: int,
    ) -> None:
        self.evaluations = 0
        self._evaluator = evaluator
        layout = as_plane_layout(evaluator.layout)
        self._pads_batches = getattr(evaluator, "prefers_one_batch_size", False)
        self._output_names = [name for name in (VALUE, POLICY, WDL) if name in evaluator.outputs]
        rows = len(trees.state) * leaves
        planes = np.zeros((rows, layout.channels, 64), np.float32)
        batch = LeafBatch(np.zeros(rows, _LEAF), planes, leaves, move_logits=np.zeros(MAX_MOVES, np.float32))
        self._planes = planes.reshape(-1, *layout.shape)
        self._cache = allocate_cache(cache_bytes or 0)

        # A forest without a cache probes an empty one that is never written, which spares the kernel a flag.
        probed_cache = allocate_cache(0) if cache_bytes is None else self._cache
        self._select_arguments = (trees, settings, probed_cache, layout.encoder(), batch, scratch)
        self._select_leaves = load_kernel(select_leaves, *self._select_arguments)
        self._back_up_arguments = (trees, settings, self._cache, evaluator.policy.index, batch)
        self._back_up_leaves = load_kernel(
            back_up_leaves, *self._back_up_arguments, values=_NO_ROWS, policy_logits=_NO_ROWS, wdl_logits=_NO_ROWS
        )

    def step(self) -> bool:
        """Select one batch of leaves, evaluate it and back it up. Returns False once every search has finished."""
        rows = self._select_leaves(*self._select_arguments)
        if rows > 0:
            self._evaluate_and_back_up(rows)
        return rows != ALL_FINISHED

    def clear(self) -> None:
        clear_cache(self._cache)

    def _evaluate_and_back_up(self, rows: int) -> None:
        planes = self._planes if self._pads_batches else self._planes[:rows]
        results = self._evaluator(planes, self._output_names)
        values = _as_matrix(results[VALUE], rows, 1)
        policy_logits = _as_matrix(results[POLICY], rows, self._evaluator.policy.size)
        wdl_logits = _as_matrix(results[WDL], rows, 3) if WDL in results else _NO_ROWS
        if not self._back_up_leaves(*self._back_up_arguments, values, policy_logits, wdl_logits):
            raise WorkFailedError("The network's output is not a number.")
        self.evaluations += rows
