"""Simulations with a sparse network, which the kernel evaluates itself. They need no batches and no cache.

Several threads can share one tree for a step. What needs the tree to itself, such as preparing the root or making room,
is left to a step that one thread takes alone.
"""

from typing import NamedTuple

import numpy as np

from crazyengine.errors import WorkFailedError
from crazyengine.jit import Array, KernelLoader, as_int64, inline, kernel
from crazyengine.jit.alignment import aligned_zeros, cache_aligned
from crazyengine.jit.crew import Crew
from crazyengine.search.compaction import make_room
from crazyengine.search.descent import begin_descent, is_searching, prepare_root
from crazyengine.search.scratch import SearchScratch, allocate_scratch
from crazyengine.search.solver import is_solved
from crazyengine.search.tree import (
    MAX_VIRTUAL_LOSS,
    NONE,
    ROOT,
    Outlook,
    Tree,
    TreeArrays,
    has_room,
    tree_at,
    uses_gumbel,
)
from crazyengine.sparse.architecture import SparseWeights
from crazyengine.sparse.bursts import back_up_bursts
from crazyengine.sparse.leaves import LeafScratch, allocate_leaf_scratch, evaluate_leaf, find_leaf, give_priors
from crazyengine.sparse.network import SparseNetwork
from crazyengine.tunables import SearchSettings

# Looking for a mate in two at the root would slow the small searches of self-play down.
_MIN_SIMULATIONS_FOR_A_MATE_IN_TWO = 200

_EXPANSIONS_PER_SIMULATION = 2  # A simulation may expand a node at its second visit, and then a new one.

# A step of several threads is longer than that of one, since waking them takes a while.
_SIMULATIONS_PER_SHARED_STEP = 512  # For each thread.
_MIN_SHARED_SIMULATIONS = 32  # In a smaller tree or for less work, threads would only wait for each other.


class _ThreadState(NamedTuple):
    """What each thread has for itself, and what it has to do in a step while it shares a tree."""

    leaf_scratch: LeafScratch
    scratch: SearchScratch
    threads: int  # So many may share the tree.
    simulations_left: Array  # One counter.
    is_over: Array  # One flag for all threads. The first that has finished sets it, so that none waits for another.


@inline
def _prepare_simulation(tree: Tree, settings: SearchSettings, weights: SparseWeights, thread: _ThreadState) -> bool:
    """Do what needs the tree to itself. Returns whether the search goes on."""
    scratch = thread.scratch
    state = tree.state
    root = tree.nodes[ROOT]
    # A search of one simulation has ended by now, but it still needs the root's priors to choose a move.
    if root.edge_count and not state.root_is_prepared:
        if root.lacks_priors:
            give_priors(tree, ROOT, settings, weights, thread.leaf_scratch)
        prepare_root(tree, settings, scratch, wants_mate_in_two=state.budget >= _MIN_SIMULATIONS_FOR_A_MATE_IN_TWO)
    state.is_solved = is_solved(tree)
    if not is_searching(state):
        return False
    if not has_room(tree, _EXPANSIONS_PER_SIMULATION):
        make_room(tree, scratch.new_indices)
    return True


@inline
def _may_go_on(tree: Tree, thread: _ThreadState) -> bool:
    if not tree.is_shared:
        return has_room(tree, _EXPANSIONS_PER_SIMULATION)
    # This thread may not yet see what each of the others is just adding, so it leaves room for that too.
    return bool(not thread.is_over[0] and has_room(tree, 2 * _EXPANSIONS_PER_SIMULATION * thread.threads))


@inline
def _run_burst(
    tree: Tree, max_simulations: int, settings: SearchSettings, weights: SparseWeights, thread: _ThreadState
) -> int:
    """Run the burst of one root move, and return its number of simulations."""
    # Sequential halving counts every visit.
    begin_descent(tree, 1 if uses_gumbel(tree.state) else max_simulations)
    top = ROOT
    while top != NONE:
        index, tt_node = find_leaf(tree, top, settings, weights, thread.leaf_scratch)
        is_found = index != NONE
        outlook = Outlook(0.0, 0.0, 0.0)
        if is_found:
            outlook = evaluate_leaf(tree, index, tt_node, settings, weights, thread.leaf_scratch)
        top = back_up_bursts(tree, settings, as_int64(is_found), outlook, is_found and _may_go_on(tree, thread))
    simulations: int = tree.bursts[0].done
    return simulations


@inline
def _simulate_in_tree(tree: Tree, settings: SearchSettings, weights: SparseWeights, thread: _ThreadState) -> None:
    # A blocked attempt counts too, so that the call always ends.
    attempts_left = thread.scratch.simulations_per_call
    while attempts_left > 0:
        if tree.is_shared:
            simulations_left = thread.simulations_left[0]
            goes_on = simulations_left > 0 and _may_go_on(tree, thread) and not is_solved(tree)
        else:
            simulations_left = tree.state.budget - tree.state.simulations
            goes_on = _prepare_simulation(tree, settings, weights, thread)
        if not goes_on:
            return

        max_simulations = min(simulations_left, attempts_left, MAX_VIRTUAL_LOSS // thread.threads)
        simulations = _run_burst(tree, max_simulations, settings, weights, thread)
        attempts_left -= max(simulations, 1)
        if tree.is_shared:
            thread.simulations_left[0] -= simulations
        elif simulations:
            tree.state.simulations += simulations
        else:
            thread.leaf_scratch.is_stuck[0] = True
            return


@kernel
def _simulate(trees: TreeArrays, settings: SearchSettings, weights: SparseWeights, thread: _ThreadState) -> bool:
    """Run some simulations in each tree that is still searching. Returns whether there was such a tree."""
    any_tree_searches = False
    for tree_index in range(len(trees.state)):
        tree = tree_at(trees, tree_index)
        if is_searching(tree.state):
            any_tree_searches = True
            _simulate_in_tree(tree, settings, weights, thread)
    thread.is_over[0] = True
    return any_tree_searches


class SparseSimulations:
    """Runs the simulations of a forest with a sparse network, always with the weights that it has at that moment.

    More than one of `threads` need a forest of one tree, and a PUCT search. It has no use for `leaves` or a cache.
    """

    def __init__(
        self,
        network: SparseNetwork,
        trees: TreeArrays,
        settings: SearchSettings,
        scratch: SearchScratch,
        load_kernel: KernelLoader,
        *,
        leaves: int,
        cache_bytes: int | None,
        threads: int,
    ) -> None:
        self._network = network
        self._weights = network.weights
        self._settings = settings
        self._trees = trees
        self._is_over = aligned_zeros((1,), bool)

        def new_thread(scratch: SearchScratch) -> _ThreadState:
            simulations_left = aligned_zeros((1,), np.int64)
            return _ThreadState(allocate_leaf_scratch(network), scratch, threads, simulations_left, self._is_over)

        self._alone = new_thread(scratch)
        count = threads if threads > 1 else 0
        self._threads = [new_thread(allocate_scratch(0, _SIMULATIONS_PER_SHARED_STEP)) for _ in range(count)]
        # Each thread sees the shared trees, but with a descent of its own.
        descent = {"keys": trees.keys, "bursts": trees.bursts, "depth": trees.depth, "volatility": trees.volatility}
        self._shared_trees = [
            trees._replace(**{name: cache_aligned(array) for name, array in descent.items()}, is_shared=True)
            for _ in range(count)
        ]
        self._crew = Crew(threads)
        self._simulate = load_kernel(_simulate, trees, settings, network.weights, self._alone)

    @property
    def evaluations(self) -> int:
        return sum(int(thread.leaf_scratch.evaluations[0]) for thread in (self._alone, *self._threads))

    def step(self) -> bool:
        if self._weights is not self._network.weights:
            self._weights = self._network.weights
            self._forget_activations()
        if self._threads and self._step_together():
            return True
        goes_on = self._run(self._trees, self._alone)
        if self._alone.leaf_scratch.is_stuck[0]:
            raise WorkFailedError("The network's output is not a number.")
        return goes_on

    def clear(self) -> None:
        """Forget that a search was stuck. Nothing else is kept outside the trees."""
        self._alone.leaf_scratch.is_stuck[0] = False

    def _forget_activations(self) -> None:
        for thread in (self._alone, *self._threads):
            thread.leaf_scratch.activation_keys.fill(0)

    def _run(self, trees: TreeArrays, thread: _ThreadState) -> bool:
        return self._simulate(trees, self._settings, self._weights, thread)

    def _step_together(self) -> bool:
        """Let all threads simulate. Returns False if they could not, so that one has to go on alone."""
        trees = self._trees
        state = trees.state[0]
        share = int(state["budget"] - state["simulations"]) // len(self._threads)
        if not state["root_is_prepared"] or min(share, trees.nodes[0, ROOT]["visits"]) < _MIN_SHARED_SIMULATIONS:
            return False

        self._is_over[0] = False
        work = list(zip(self._shared_trees, self._threads, strict=True))
        for shared_trees, thread in work:
            shared_trees.keys[:] = trees.keys
            thread.simulations_left[0] = share
        self._crew.run(lambda stripe: self._run(*work[stripe.first]))
        simulations = sum(share - int(thread.simulations_left[0]) for thread in self._threads)
        state["simulations"] += simulations
        return simulations > 0
