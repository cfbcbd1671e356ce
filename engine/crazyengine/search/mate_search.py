"""The exhaustive search behind `go mate`. It needs no network, so it finds a mate however unlikely the moves look.

The *attacker* is to move at even plies, and succeeds by winning in time. The defender succeeds by preventing that.
Either succeeds as soon as one move makes the other fail. The search keeps its own stack, so that it can be paused.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.outcome import LOSS, ONGOING, WIN, outcome
from crazyengine.rules.play import play, play_sequence, update_repetitions
from crazyengine.rules.position import POSITION
from crazyengine.rules.table import can_lose_by_own_move, rules_of
from crazyengine.search.mates import NO_CHECK, find_checks_and_mates
from crazyengine.search.scratch import MoveScratch, allocate_move_scratch
from crazyengine.search.tree import NONE

# A mate of up to three moves is always found. A longer one gets so many positions, which take a few seconds.
_MOVES_OF_A_SURE_SEARCH = 3
_POSITIONS_FOR_LONGER_MATES = 5_000_000
_MAX_MOVES_TO_MATE = 32
_POSITIONS_PER_CALL = 4096

# The search steps two plies back from a side that has failed. So it ends here, or a ply lower if there is no mate.
_MATE_FOUND = -1


class Mate(NamedTuple):
    moves_to_mate: int
    line: list[int]  # Against the longest defence. It is shorter if the time ran out.


class _Stack(NamedTuple):
    """The first five arrays have an entry for each ply."""

    positions: Array
    moves: Array
    move_counts: Array
    tried_counts: Array
    killers: Array  # The move that succeeded last at this ply. It is tried first.
    keys: Array  # Those of the game, and from `root_ply` on those of the stack.
    root_ply: int
    last_ply: int  # The attacker moves here for the last time.
    scratch: MoveScratch


@inline
def _bring_forward(moves: Array, index: int, place: int) -> None:
    moves[place], moves[index] = moves[index], moves[place]


@inline
def _list_moves(stack: _Stack, ply: int, move_count: int) -> None:
    """Take the moves from the scratch: first the killer, and then the attacker's checks."""
    moves = stack.moves[ply]
    checks = 0
    for i in range(move_count):
        moves[i] = stack.scratch.moves[i]
        if ply % 2 == 0 and stack.scratch.effects[i] != NO_CHECK:
            _bring_forward(moves, i, checks)
            checks += 1
    for i in range(move_count):
        if moves[i] == stack.killers[ply]:
            _bring_forward(moves, i, 0)
    stack.move_counts[ply] = move_count


@inline
def _succeeds_at_once(stack: _Stack, ply: int) -> bool:
    """Whether the side to move at a new ply needs no search. If not, it gets the moves that are worth trying."""
    position = stack.positions[ply]
    is_attacker = ply % 2 == 0
    move_count = legal_moves(position, stack.scratch.moves)
    stack.move_counts[ply] = 0
    stack.tried_counts[ply] = 0

    result = outcome(position, move_count)
    if result != ONGOING:
        return bool(result == WIN if is_attacker else result != LOSS)
    if is_attacker:
        if ply > stack.last_ply:
            return False
        if find_checks_and_mates(position, move_count, stack.scratch) != NONE:
            return True
        if ply == stack.last_ply and not (can_lose_by_own_move(position) or rules_of(position).has_hidden_wins):
            return False
    _list_moves(stack, ply, move_count)
    return False


@kernel
def _search_on(stack: _Stack, ply: int) -> int:
    """Look at _POSITIONS_PER_CALL more positions. Returns the ply to go on from, which is negative at the end."""
    positions_left = _POSITIONS_PER_CALL
    while ply >= 0 and positions_left:
        if stack.tried_counts[ply] == stack.move_counts[ply]:
            if ply:
                stack.killers[ply - 1] = stack.moves[ply - 1, stack.tried_counts[ply - 1] - 1]
            ply -= 2
            continue
        stack.positions[ply + 1] = stack.positions[ply]
        play(stack.positions[ply + 1], stack.moves[ply, stack.tried_counts[ply]])
        update_repetitions(stack.positions[ply + 1], stack.keys, stack.root_ply + ply + 1)
        stack.tried_counts[ply] += 1
        positions_left -= 1
        if not _succeeds_at_once(stack, ply + 1):
            ply += 1
    return ply


class _GivenUpError(Exception):
    """The search has run out of time or of positions."""


class MateSearch:
    """Searches the game of these `moves` from `start`, which is an array of one position, while it `goes_on`."""

    def __init__(self, start: Array, moves: Sequence[int], goes_on: Callable[[], bool]) -> None:
        self._start = start
        self._moves = moves
        self._goes_on = goes_on
        self._positions_left = _POSITIONS_FOR_LONGER_MATES

    def shortest(self, max_moves: int, root_moves: Sequence[int]) -> Mate | None:
        """Return the shortest mate of at most so many moves, which begins with one of `root_moves` if any are given."""
        mate = None
        with contextlib.suppress(_GivenUpError):
            for length in range(1, min(max_moves, _MAX_MOVES_TO_MATE) + 1):
                is_found, first_move = self._search([], length, root_moves)
                if is_found:
                    mate = Mate(length, [first_move])
                    self._complete(mate)
                    break
        return mate

    def _complete(self, mate: Mate) -> None:
        """Add the other moves to a line that has only its first."""
        for moves_left in range(mate.moves_to_mate - 1, 0, -1):
            # The longest defence is the reply that refutes a quicker mate.
            _, defence = self._search(mate.line[:-1], moves_left, mate.line[-1:])
            mate.line.append(defence)
            _, next_move = self._search(mate.line, moves_left, ())
            mate.line.append(next_move)

    def _search(self, line: Sequence[int], length: int, root_moves: Sequence[int]) -> tuple[bool, int]:
        """Look for a mate after a line. Returns whether there is one, and its first move or else the last defence."""
        stack = self._stack_after(line, length, root_moves)
        ply = 0
        while ply >= 0:
            if length > _MOVES_OF_A_SURE_SEARCH:
                self._positions_left -= _POSITIONS_PER_CALL
            if self._positions_left < 0 or not self._goes_on():
                raise _GivenUpError
            ply = _search_on(stack, ply)
        is_found = ply == _MATE_FOUND
        return is_found, int(stack.killers[0 if is_found else 1])

    def _stack_after(self, line: Sequence[int], length: int, root_moves: Sequence[int]) -> _Stack:
        moves = np.array([*self._moves, *line], np.int16)
        game = np.repeat(self._start, len(moves) + 1)
        plies = 2 * length + 1
        stack = _Stack(
            positions=np.zeros(plies, POSITION),
            moves=np.zeros((plies, MAX_MOVES), np.int16),
            move_counts=np.zeros(plies, np.int64),
            tried_counts=np.zeros(plies, np.int64),
            killers=np.zeros(plies, np.int16),
            keys=np.zeros(len(moves) + plies, np.int64),
            root_ply=len(moves),
            last_ply=2 * (length - 1),
            scratch=allocate_move_scratch(),
        )
        play_sequence(game, moves, stack.keys)
        stack.positions[0] = game[-1]
        stack.moves[0, : len(root_moves)] = root_moves
        stack.move_counts[0] = len(root_moves) or legal_moves(game[-1], stack.moves[0])
        return stack
