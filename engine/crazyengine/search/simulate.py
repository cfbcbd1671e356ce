"""One round of simulations over many trees: `gather` walks down to leaves, and `absorb` takes their evaluations."""

import math
from typing import NamedTuple

import numpy as np

from crazyengine.encoding.planes import Encoder, encode
from crazyengine.encoding.policy import policy_label
from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.outcome import ONGOING, WIN, outcome
from crazyengine.rules.play import play, update_repetitions
from crazyengine.search.cache import Cache, cache_key, recall, remember
from crazyengine.search.gumbel import best_at_level, halving_level, improved_logits
from crazyengine.search.puct import abandon, add_noise, add_pending, back_up, rank_all, select
from crazyengine.search.settings import SearchSettings
from crazyengine.search.solver import find_short_mate, find_threats
from crazyengine.search.tree import (
    MATE,
    MAX_DEPTH,
    NONE,
    NOT_LOOKED_FOR,
    PLAIN,
    ROOT,
    Node,
    Tree,
    has_room,
    make_room,
    new_edges,
    new_node,
)

LEAF = np.dtype([("key", "i8"), ("tree", "i4"), ("node", "i4")])
_FREE_SIMULATIONS = 256  # per tree and round, of those that need no evaluation; the caller must get to its clock
_MULTIPV_SHARE = 0.25  # The lines of MultiPV get at least this share of the visits, in equal parts.
_VISITS_PER_LEAF = 8  # a small tree takes fewer leaves at once, or it would only grow wide


class Trees(NamedTuple):
    """One row for each tree."""

    states: Array
    nodes: Array
    edges: Array
    positions: Array  # by node, so that walking down plays no moves
    keys: Array  # of the game up to the root, then of the line being walked
    allowed: Array  # moves
    noise: Array  # Gumbel or gamma draws, by the root's edges
    picks: Array  # how often Gumbel search picked each in this search


class Work(NamedTuple):
    leaves: Array
    planes: Array
    board: Array  # four positions
    moves: Array  # four lists: legal moves, their threats, and scratch
    logits: Array
    weights: Array  # float32 scratch
    leaves_per_tree: int


@inline
def _pick_by_halving(trees: Trees, t: int, s: SearchSettings, logits: Array) -> int:
    tree, nodes, edges, picks = trees.states[t], trees.nodes[t], trees.edges[t], trees.picks[t]
    root, picked = nodes[ROOT], 0
    for i in range(root.edge_count):
        picked += picks[i]
    level = halving_level(min(tree.considered, root.edge_count), tree.budget - tree.simulations + picked, picked)
    improved_logits(nodes, edges, s, logits)
    i = best_at_level(root.edge_count, logits, trees.noise[t], picks, level)
    child = edges[root.first_edge + i].child
    if child != NONE and nodes[child].waiting:
        return NONE
    picks[i] += 1
    edge: int = root.first_edge + i
    return edge


@inline
def _is_proving(tree: Tree, nodes: Array, edges: Array) -> bool:
    """Whether the short mate still needs visits. A draw rule may spoil it, so it does not get them for ever."""
    if tree.mating < 0:
        return False
    n = edges[nodes[ROOT].first_edge + tree.mating].child
    return bool(n == NONE or (nodes[n].proof == ONGOING and nodes[n].visits <= 2 * nodes[n].edge_count))


@inline
def _neglected_multipv_edge(tree: Tree, nodes: Array, edges: Array) -> int:
    """One of the root's likeliest edges that has too few visits for a score of its own, or NONE."""
    root = nodes[ROOT]
    fewest_visits = _MULTIPV_SHARE * root.visits / tree.multipv
    for e in range(root.first_edge, root.first_edge + min(tree.multipv, root.edge_count)):
        if edges[e].child == NONE:
            return e
        child = nodes[edges[e].child]
        if child.proof == ONGOING and not child.waiting and child.visits + child.pending < fewest_visits:
            return e
    return NONE


@inline
def _descend(trees: Trees, t: int, s: SearchSettings, work: Work) -> int:
    """Walk to a leaf, leaving its position in `work.board[0]`. NONE if the way is blocked."""
    tree, nodes, edges, keys = trees.states[t], trees.nodes[t], trees.edges[t], trees.keys[t]
    positions, n, depth = trees.positions[t], ROOT, 0
    add_pending(nodes[ROOT], 1)
    while nodes[n].edge_count and (n == ROOT or nodes[n].proof == ONGOING) and depth < MAX_DEPTH:
        if n == ROOT and _is_proving(tree, nodes, edges):
            e = nodes[ROOT].first_edge + tree.mating
            e = NONE if edges[e].child != NONE and nodes[edges[e].child].waiting else e
        elif n == ROOT and tree.considered:
            e = _pick_by_halving(trees, t, s, work.logits)
        else:
            e = _neglected_multipv_edge(tree, nodes, edges) if n == ROOT and tree.multipv > 1 else NONE
            if e == NONE:
                e = select(nodes[n], nodes, edges, s)
        if e == NONE:
            abandon(nodes, n)
            return NONE
        parent, n, depth = n, edges[e].child, depth + 1
        if n == NONE:
            n = edges[e].child = new_node(tree, nodes, parent)
            positions[n] = positions[parent]
            play(positions[n], edges[e].move)
            update_repetitions(positions[n], keys, tree.ply + depth)
            nodes[n].key = keys[tree.ply + depth]
        keys[tree.ply + depth] = nodes[n].key
        add_pending(nodes[n], 1)
    work.board[0] = positions[n]
    tree.deepest = max(tree.deepest, depth)
    return n


@inline
def _expand(trees: Trees, t: int, n: int, index: Array, work: Work) -> None:
    """Give a leaf its edges, or its proof. The root gets its moves even if a draw could be claimed."""
    tree, nodes, edges = trees.states[t], trees.nodes[t], trees.edges[t]
    node, moves, threats = nodes[n], work.moves[0], work.moves[1]
    count = legal_moves(work.board[0], moves)
    if n != ROOT or count == 0:
        node.proof = outcome(work.board[0], count)
    elif tree.allowed:
        count = tree.allowed
        for i in range(count):
            moves[i] = trees.allowed[t, i]
    if node.proof != ONGOING:
        return
    mate = find_threats(work.board, moves, count, threats, work.moves[2])
    if mate != NONE and n != ROOT:
        node.proof, node.plies, moves[0], threats[0], count = WIN, 1, moves[mate], MATE, 1
    new_edges(tree, nodes, edges, n, count)
    own = edges[node.first_edge : node.first_edge + count]
    for i in range(len(own)):
        own[i].move, own[i].threat, own[i].child = moves[i], threats[i], NONE
        own[i].prior = index[np.uint16(policy_label(work.board[0], moves[i]))]  # until the true one is known


@inline
def _is_exhausted(tree: Tree, nodes: Array, edges: Array) -> bool:
    root = nodes[ROOT]
    if root.proof != WIN:
        return bool(root.proof != ONGOING)
    # A mate in one is never overlooked, so nothing beats a mate in two. A longer one may not be the shortest.
    unproven = False
    for i in range(root.first_edge, root.first_edge + root.edge_count):
        unproven |= edges[i].child == NONE or nodes[edges[i].child].proof == ONGOING
    return not unproven or (root.plies <= 3 and not tree.thorough)


@inline
def _gather_tree(
    trees: Trees, t: int, s: SearchSettings, cache: Cache, encoder: Encoder, index: Array, work: Work, row: int
) -> int:
    tree, nodes, edges = trees.states[t], trees.nodes[t], trees.edges[t]
    if not has_room(tree, nodes, edges):
        make_room(tree, nodes, edges, trees.positions[t])
    root = nodes[ROOT]
    if root.edge_count and tree.mating == NOT_LOOKED_FOR:
        if tree.noisy:
            add_noise(root, edges, trees.noise[t], s.dirichlet_epsilon)
        rank_all(root, edges)
        work.board[0] = trees.positions[t, ROOT]
        tree.mating = find_short_mate(root, edges, work.board, work.moves)
    end = row + min(work.leaves_per_tree, 1 + root.visits // _VISITS_PER_LEAF)
    for _ in range(_FREE_SIMULATIONS + end - row):
        tree.exhausted = _is_exhausted(tree, nodes, edges)
        if row == end or tree.exhausted or tree.simulations >= tree.budget or not has_room(tree, nodes, edges):
            break
        n = _descend(trees, t, s, work)
        if n == NONE:
            break
        tree.simulations += 1
        node, p = nodes[n], work.board[0]
        too_deep = node.edge_count > 0
        if node.proof == ONGOING and not too_deep:
            _expand(trees, t, n, index, work)
        if node.proof != ONGOING or too_deep:
            back_up(nodes, edges, n, node.value + 0.0, 0.0)
            continue
        # The root is always evaluated with its true history, and may lack some moves.
        key = cache_key(p, node.key) if n != ROOT else 0
        known = recall(cache, key, node, edges) if key else NONE
        if known != NONE:
            node.value = cache.entries[known].value
            back_up(nodes, edges, n, node.value + 0.0, cache.entries[known].draw + 0.0)
            continue
        encode(p, encoder, work.planes[row])
        leaf = work.leaves[row]
        leaf.key, leaf.tree, leaf.node, row = key, t, n, row + 1
        node.waiting, node.appeal = 1, -math.inf
    return row


@kernel
def gather(trees: Trees, s: SearchSettings, cache: Cache, encoder: Encoder, index: Array, work: Work) -> int:
    """Fill `work` with leaves of the searching trees. Returns how many, or NONE if all have finished."""
    row, searching = 0, False
    for t in range(len(trees.states)):
        if trees.states[t].simulations < trees.states[t].budget and not trees.states[t].exhausted:
            row, searching = _gather_tree(trees, t, s, cache, encoder, index, work, row), True
    return row if searching else NONE


@inline
def _set_priors(node: Node, edges: Array, logits: Array, s: SearchSettings, weights: Array) -> bool:
    own = edges[node.first_edge : node.first_edge + node.edge_count]
    top, total, floor = np.float32(-math.inf), np.float32(0), np.float32(s.check_prior_floor)
    for i in range(len(own)):
        weights[i] = logits[np.uint32(own[i].prior)]
        top = weights[i] if weights[i] > top else top
    cooling = np.float32(1 / s.policy_temperature)
    for i in range(len(own)):
        weight = math.exp((weights[i] - top) * cooling)
        weights[i] = floor if weight < floor and own[i].threat != PLAIN else weight
        total += weights[i]
    scale = np.float32(1) / total
    for i in range(len(own)):
        own[i].prior = weights[i] * scale
    return math.isfinite(total)


@kernel
def absorb(trees: Trees, s: SearchSettings, cache: Cache, work: Work, values: Array, logits: Array, wdl: Array) -> bool:
    """Finish the simulations of the gathered leaves. `wdl` may have no rows. False if an evaluation is not a number."""
    for row in range(len(values)):
        leaf = work.leaves[row]
        nodes, edges = trees.nodes[leaf.tree], trees.edges[leaf.tree]
        node = nodes[leaf.node]
        draw = 0.0
        if len(wdl):
            draw = 1 / (1 + math.exp(wdl[row, 0] - wdl[row, 1]) + math.exp(wdl[row, 2] - wdl[row, 1]))
        if not (_set_priors(node, edges, logits[row], s, work.weights) and math.isfinite(values[row, 0] + draw)):
            return False
        node.value, node.waiting = min(max(values[row, 0], -1.0), 1.0), 0
        if leaf.key:
            remember(cache, leaf.key, node, edges, draw)
        back_up(nodes, edges, leaf.node, node.value + 0.0, draw)
    return True
