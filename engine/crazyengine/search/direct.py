"""Simulations with a sparse network, which the kernel evaluates itself. They need no batches and no cache.

A new node gets only its value. Most nodes are never visited again, so the priors wait for the second visit.

Several threads can share one tree for a step. What needs the tree to itself, such as preparing the root or making room,
is left to a step that one thread takes alone.
"""

from concurrent import futures
from typing import Any, NamedTuple

import numpy as np

from crazyengine.encoding.sparse.layout import FeatureScratch
from crazyengine.encoding.sparse.move_features import find_move_features
from crazyengine.encoding.sparse.position_features import find_position_features
from crazyengine.encoding.sparse.survey import take_survey
from crazyengine.errors import InputError
from crazyengine.evaluation.sparse import SparseWeights, compute_hidden, compute_logits, value_of
from crazyengine.evaluation.sparse_network import SparseNetwork
from crazyengine.jit import Array, KernelLoader, as_float64, inline, kernel
from crazyengine.jit.alignment import aligned_zeros, cache_aligned
from crazyengine.rules.outcome import ONGOING
from crazyengine.rules.position import Position
from crazyengine.search.backup import back_up
from crazyengine.search.compaction import make_room
from crazyengine.search.descent import continue_descent, descend, expand, is_searching, prepare_root
from crazyengine.search.history import add_move_history, corrected_value, learn_from_simulation
from crazyengine.search.mates import find_mate_in_one, find_mating_edge_offset
from crazyengine.search.puct import set_priors
from crazyengine.search.scratch import SearchScratch, allocate_scratch
from crazyengine.search.settings import SearchSettings
from crazyengine.search.solver import is_solved
from crazyengine.search.transpositions import borrowed_value, find_twin, remember_node
from crazyengine.search.tree import NONE, ROOT, Tree, TreeArrays, has_room, tree_at, unlock

# Looking for a mate in two at the root would slow the small searches of self-play down.
_FEWEST_SIMULATIONS_FOR_A_MATE_IN_TWO = 200

# A step of several threads is longer than that of one, since waking them takes a while.
_SIMULATIONS_PER_SHARED_STEP = 512  # For each thread.
_FEWEST_SHARED_SIMULATIONS = 32  # In a smaller tree or for less work, threads would only wait for each other.


class NetworkScratch(NamedTuple):
    features: FeatureScratch
    hidden: Array
    evaluations: Array  # One counter.
    is_stuck: Array  # One flag. Without other threads, only a NaN can leave a simulation without a move.


class Teamwork(NamedTuple):
    """What one of the threads that share a tree has to do in a step."""

    threads: int
    simulations_left: Array  # One counter, which is the thread's own.
    is_over: Array  # One flag for all threads. The first that has finished sets it, so that none waits for another.


@kernel
def _compute_hidden(position: Position, weights: SparseWeights, scratch: NetworkScratch) -> None:
    board = scratch.features.board[0]
    survey = scratch.features.survey[0]
    take_survey(position, board, survey)
    find_position_features(board, survey)
    compute_hidden(weights, survey.features, survey.feature_count, scratch.hidden)


@inline
def _give_priors(
    tree: Tree, index: int, settings: SearchSettings, weights: SparseWeights, scratch: NetworkScratch, logits: Array
) -> None:
    """The hidden units are computed again, which costs less than keeping them for every node."""
    node = tree.nodes[index]
    features = scratch.features
    _compute_hidden(tree.positions[index], weights, scratch)
    for i in range(node.edge_count):
        features.moves[i] = tree.edges[node.first_edge + i].move
    find_move_features(features.board[0], features.survey[0], features.moves, node.edge_count, features.move_features)
    compute_logits(weights, scratch.hidden, features.move_features, node.edge_count, logits)
    if settings.history_weight:
        add_move_history(tree, index, settings.history_weight, logits)
    set_priors(node, tree.edges, logits, settings)
    node.lacks_priors = False


@inline
def _twin_of(tree: Tree, index: int, settings: SearchSettings) -> int:
    return find_twin(tree, index) if settings.transpositions and index != ROOT else NONE


@inline
def _evaluate(
    tree: Tree, index: int, settings: SearchSettings, weights: SparseWeights, scratch: NetworkScratch
) -> float:
    """The value of a node that has just been expanded."""
    node = tree.nodes[index]
    node.lacks_priors = True
    twin = _twin_of(tree, index, settings)
    if twin != NONE:
        node.network_value = borrowed_value(tree.nodes[twin])
        return as_float64(node.network_value)
    remember_node(tree, index)
    _compute_hidden(tree.positions[index], weights, scratch)
    node.network_value = value_of(weights, scratch.hidden)
    scratch.evaluations[0] += 1
    return corrected_value(tree, index, settings.bias_weight)


@inline
def _finish_simulation(
    tree: Tree,
    index: int,
    twin: int,
    settings: SearchSettings,
    weights: SparseWeights,
    network_scratch: NetworkScratch,
    scratch: SearchScratch,
) -> None:
    node = tree.nodes[index]
    value = as_float64(node.network_value) if twin == NONE else borrowed_value(tree.nodes[twin])
    # A descent also ends at a node that is proven, that follows its twin, or that lies at the greatest depth.
    if node.proof == ONGOING and node.edge_count == 0:
        expand(tree, index, scratch.moves)
        if node.proof == ONGOING:
            value = _evaluate(tree, index, settings, weights, network_scratch)
    if node.proof != ONGOING and index != ROOT:
        value = as_float64(node.proof)
    unlock(tree, node)
    if settings.history_weight or settings.bias_weight:
        learn_from_simulation(tree, index, value)
    back_up(tree, index, value, 0.0)


@inline
def _prepare_simulation(
    tree: Tree,
    settings: SearchSettings,
    weights: SparseWeights,
    network_scratch: NetworkScratch,
    scratch: SearchScratch,
) -> bool:
    """Do what needs the tree to itself. Returns whether the search goes on."""
    state = tree.state
    root = tree.nodes[ROOT]
    # This comes before the end of the search, because one simulation is meant to give the plain policy.
    if root.edge_count and not state.root_is_prepared:
        if root.lacks_priors:
            _give_priors(tree, ROOT, settings, weights, network_scratch, scratch.move_logits)
        prepare_root(tree, settings)
        if state.budget < _FEWEST_SIMULATIONS_FOR_A_MATE_IN_TWO or not scratch.finds_mate_in_two:
            state.mating_edge_offset = find_mate_in_one(root, tree.edges)
        else:
            state.mating_edge_offset = find_mating_edge_offset(
                tree.positions[ROOT], root, tree.edges, scratch.mate_in_two, scratch.moves
            )
    state.is_solved = is_solved(tree)
    if not is_searching(state):
        return False
    if not has_room(tree, 1):
        make_room(tree, scratch.new_indices)
    return True


@inline
def _team_goes_on(tree: Tree, team: Teamwork) -> bool:
    has_work = team.simulations_left[0] > 0 and not team.is_over[0]
    # This thread may not yet see what each of the others is just adding, so it leaves room for that too.
    return bool(has_work and has_room(tree, 2 * team.threads) and not is_solved(tree))


@inline
def _simulate_in_tree(
    tree: Tree,
    settings: SearchSettings,
    weights: SparseWeights,
    network_scratch: NetworkScratch,
    scratch: SearchScratch,
    team: Teamwork,
) -> None:
    for _ in range(scratch.simulations_per_call):
        if tree.is_shared:
            goes_on = _team_goes_on(tree, team)
        else:
            goes_on = _prepare_simulation(tree, settings, weights, network_scratch, scratch)
        if not goes_on:
            return

        index = descend(tree, settings)
        twin = NONE
        if index != NONE and tree.nodes[index].lacks_priors and tree.nodes[index].edge_count:
            # A node grows no subtree of its own until it has as many visits as its twin.
            twin = _twin_of(tree, index, settings)
            if twin == NONE:
                _give_priors(tree, index, settings, weights, network_scratch, scratch.move_logits)
                index = continue_descent(tree, index, settings)
        if index == NONE and tree.is_shared:
            continue
        if index == NONE:
            network_scratch.is_stuck[0] = True
            return
        if tree.is_shared:
            team.simulations_left[0] -= 1
        else:
            tree.state.simulations += 1
        _finish_simulation(tree, index, twin, settings, weights, network_scratch, scratch)


@kernel
def _simulate(
    trees: TreeArrays,
    settings: SearchSettings,
    weights: SparseWeights,
    network_scratch: NetworkScratch,
    scratch: SearchScratch,
    team: Teamwork,
) -> bool:
    """Run some simulations in each tree that is still searching. Returns whether there was such a tree."""
    any_tree_searches = False
    for tree_index in range(len(trees.states)):
        tree = tree_at(trees, tree_index)
        if is_searching(tree.state):
            any_tree_searches = True
            _simulate_in_tree(tree, settings, weights, network_scratch, scratch, team)
    team.is_over[0] = True
    return any_tree_searches


class _SearchThread(NamedTuple):
    """What each thread has for itself. Its `trees` are the shared ones, but with a descent of its own."""

    trees: TreeArrays
    network_scratch: NetworkScratch
    scratch: SearchScratch
    team: Teamwork


def _allocate_network_scratch(network: SparseNetwork) -> NetworkScratch:
    return NetworkScratch(
        features=network.layout.scratch(),
        hidden=aligned_zeros((network.width,), np.float32),
        evaluations=aligned_zeros((1,), np.int64),
        is_stuck=np.zeros(1, bool),
    )


class DirectSimulations:
    """Runs the simulations of a forest with a sparse network, always with the weights that it has at that moment.

    More than one of `threads` need a forest of one tree, and a PUCT search.
    """

    def __init__(
        self,
        network: SparseNetwork,
        trees: TreeArrays,
        settings: SearchSettings,
        scratch: SearchScratch,
        load_kernel: KernelLoader,
        threads: int,
    ) -> None:
        self._network = network
        self._settings = settings
        self._is_over = aligned_zeros((1,), bool)

        def new_thread(trees: TreeArrays, scratch: SearchScratch) -> _SearchThread:
            team = Teamwork(threads, simulations_left=aligned_zeros((1,), np.int64), is_over=self._is_over)
            return _SearchThread(trees, _allocate_network_scratch(network), scratch, team)

        self._alone = new_thread(trees, scratch)
        self._team = [
            new_thread(
                trees._replace(keys=cache_aligned(trees.keys), depth=cache_aligned(trees.depth), is_shared=True),
                allocate_scratch(0, is_interpreted=False)._replace(simulations_per_call=_SIMULATIONS_PER_SHARED_STEP),
            )
            for _ in range(threads if threads > 1 else 0)
        ]
        # The pool starts a thread only when it gets work, and ends them all when it is dropped.
        self._helpers = futures.ThreadPoolExecutor(threads)
        self._simulate = load_kernel(_simulate, *self._arguments(self._alone))

    @property
    def evaluations(self) -> int:
        return sum(int(thread.network_scratch.evaluations[0]) for thread in (self._alone, *self._team))

    @evaluations.setter
    def evaluations(self, count: int) -> None:
        self._alone.network_scratch.evaluations[0] += count - self.evaluations

    def step(self) -> bool:
        if self._team and self._step_together():
            return True
        goes_on: bool = self._simulate(*self._arguments(self._alone))
        if self._alone.network_scratch.is_stuck[0]:
            raise InputError("The network's output is not a number.")
        return goes_on

    def clear(self) -> None:
        """No evaluation is kept outside the trees."""
        self._alone.network_scratch.is_stuck[0] = False

    def _arguments(self, thread: _SearchThread) -> tuple[Any, ...]:
        return thread.trees, self._settings, self._network.weights, thread.network_scratch, thread.scratch, thread.team

    def _step_together(self) -> bool:
        """Let all threads simulate. Returns False if they could not, so that one has to go on alone."""
        trees = self._alone.trees
        state = trees.states[0]
        share = int(state["budget"] - state["simulations"]) // len(self._team)
        if not state["root_is_prepared"] or min(share, trees.nodes[0, ROOT]["visits"]) < _FEWEST_SHARED_SIMULATIONS:
            return False

        self._is_over[0] = False
        for thread in self._team:
            thread.trees.keys[:] = trees.keys
            thread.team.simulations_left[0] = share
        helping = [self._helpers.submit(self._simulate, *self._arguments(thread)) for thread in self._team[1:]]
        try:
            self._simulate(*self._arguments(self._team[0]))
        finally:
            # Even after Ctrl-C, nobody may touch the tree before the helpers have left it.
            futures.wait(helping)
        simulations = sum(share - int(thread.team.simulations_left[0]) for thread in self._team)
        state["simulations"] += simulations
        return simulations > 0
