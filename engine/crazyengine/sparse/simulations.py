"""Simulations with a sparse network, which the kernel evaluates itself. They need no batches and no cache.

Several threads can share one tree for a step. What needs the tree to itself, such as preparing the root or making room,
is left to a step that one thread takes alone.
"""

from concurrent import futures
from typing import NamedTuple

import numpy as np

from crazyengine.errors import WorkFailedError
from crazyengine.jit import Array, KernelLoader, inline, kernel
from crazyengine.jit.alignment import aligned_zeros, cache_aligned
from crazyengine.rules.outcome import ONGOING
from crazyengine.search.backup import back_up
from crazyengine.search.compaction import make_room
from crazyengine.search.descent import is_searching, prepare_root
from crazyengine.search.scratch import SearchScratch, allocate_scratch
from crazyengine.search.solver import is_solved
from crazyengine.search.tree import NONE, ROOT, Outlook, Tree, TreeArrays, has_room, tree_at
from crazyengine.sparse.architecture import SparseWeights
from crazyengine.sparse.bursts import Burst, begin_burst, end_burst, mean_with, note_extra_simulation
from crazyengine.sparse.history import update_history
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
def _thread_goes_on(tree: Tree, thread: _ThreadState) -> bool:
    has_work = thread.simulations_left[0] > 0 and not thread.is_over[0]
    # This thread may not yet see what each of the others is just adding, so it leaves room for that too.
    return bool(has_work and has_room(tree, 2 * _EXPANSIONS_PER_SIMULATION * thread.threads))


@inline
def _run_burst(tree: Tree, settings: SearchSettings, weights: SparseWeights, thread: _ThreadState) -> int:
    """Run a burst and return its number of simulations. A thread that is alone runs one, from the root."""
    burst = Burst(ROOT, 0, 1)
    simulations = 0
    mean = Outlook(0.0, 0.0, 0.0)
    while simulations < burst.length:
        index, tt_node = find_leaf(tree, burst.top, burst.top_depth, settings, weights, thread.leaf_scratch)
        if index == NONE:
            break
        outlook = evaluate_leaf(tree, index, tt_node, settings, weights, thread.leaf_scratch)
        if simulations:
            note_extra_simulation(tree, burst)
        elif tree.is_shared:
            burst = begin_burst(tree, index, thread.simulations_left[0])
        update_history(tree, settings, index, burst.top, 1, outlook.value)
        simulations += 1
        mean = mean_with(mean, back_up(tree, index, burst.top, outlook), simulations)
        if tree.nodes[burst.top].proof != ONGOING or not _thread_goes_on(tree, thread):
            break
    if burst.top != ROOT:
        end_burst(tree, settings, burst, simulations, mean)
    return simulations


@inline
def _simulate_in_tree(tree: Tree, settings: SearchSettings, weights: SparseWeights, thread: _ThreadState) -> None:
    # A blocked attempt counts too, so that the call always ends.
    attempts = 0
    while attempts < thread.scratch.simulations_per_call:
        if tree.is_shared:
            goes_on = _thread_goes_on(tree, thread) and not is_solved(tree)
        else:
            goes_on = _prepare_simulation(tree, settings, weights, thread)
        if not goes_on:
            return

        simulations = _run_burst(tree, settings, weights, thread)
        attempts += max(simulations, 1)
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
        self._shared_trees = [
            trees._replace(keys=cache_aligned(trees.keys), depth=cache_aligned(trees.depth), is_shared=True)
            for _ in range(count)
        ]
        # The pool starts a thread only when it gets work, and ends them all when it is dropped.
        self._helpers = futures.ThreadPoolExecutor(threads)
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
        helping = [self._helpers.submit(self._run, *arguments) for arguments in work[1:]]
        try:
            self._run(*work[0])
        finally:
            # Even after Ctrl-C, nobody may touch the tree before the helpers have left it.
            futures.wait(helping)
        simulations = sum(share - int(thread.simulations_left[0]) for thread in self._threads)
        state["simulations"] += simulations
        return simulations > 0
