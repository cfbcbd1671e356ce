"""The kinds of position that get metrics of their own."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from crazyengine.encoding.policy import PolicyOrder, policy_label
from crazyengine.jit import Array, kernel
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.outcome import LOSS, outcome
from crazyengine.rules.play import play
from crazyengine.rules.position import POSITION
from crazyengine.rules.variants import ALL_VARIANTS, VARIANTS, XIANGQI
from DeepCrazyhouse.data.loader.records import Batch
from DeepCrazyhouse.data.phases import phase_names, phases_of


@kernel
def _mark_wins(positions: Array, played: Array, index: Array, board: Array, moves: Array, out: Array) -> None:
    for row in range(len(positions)):
        for i in range(legal_moves(positions[row], moves[0])):
            if index[policy_label(positions[row], moves[0, i] + 0)] == played[row]:
                board[0] = positions[row]
                play(board[0], moves[0, i] + 0)
                out[row] = outcome(board[0], legal_moves(board[0], moves[1])) == LOSS


@dataclass(frozen=True)
class Groups:
    variant: str  # of the positions
    policy: PolicyOrder
    phase_definition: str = "lichess"

    def __call__(self, batch: Batch) -> Iterator[tuple[str, Array]]:
        """Each group's name, and which rows belong to it."""
        phases = phases_of(batch.positions, self.phase_definition)
        yield from ((f"phases/{name}", phases == i) for i, name in enumerate(phase_names(self.phase_definition)))
        if self.variant == ALL_VARIANTS:
            yield from ((f"variants/{name}", batch.positions["variant"] == own.code) for name, own in VARIANTS.items())
        if self.variant != XIANGQI:
            played, wins = (
                batch.moves[np.arange(len(phases)), batch.targets.argmax(axis=1)],
                np.zeros(len(phases), bool),
            )
            scratch = np.zeros(1, POSITION), np.empty((2, MAX_MOVES), np.int16)
            _mark_wins(batch.positions, played, self.policy.index, *scratch, wins)
            yield "mate_in_one", wins
