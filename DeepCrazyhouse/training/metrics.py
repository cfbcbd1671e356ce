"""How well a network predicts games. One measure serves the trainer and exported files."""

import collections
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from crazyengine.encoding.policy import PolicyOrder, policy_label
from crazyengine.inference import PLIES, POLICY, VALUE, WDL
from crazyengine.jit import Array, kernel
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.outcome import LOSS, outcome
from crazyengine.rules.play import play
from crazyengine.rules.position import POSITION
from crazyengine.rules.variants import ALL_VARIANTS, VARIANTS, XIANGQI
from DeepCrazyhouse.data.games import NO_RESULT
from DeepCrazyhouse.data.loader.records import Batch
from DeepCrazyhouse.data.phases import phase_names, phases_of
from DeepCrazyhouse.training.targets import NEVER, plies_target

Predictor = Callable[[Array], Mapping[str, Array]]
Metrics = dict[str, float]

MAIN_METRICS = ("policy_acc", "policy_loss", "value_loss", "value_acc_sign")
METRICS = (
    *("policy_acc", "policy_loss", "policy_entropy", "value_loss", "value_acc_sign"),
    *("wdl_loss", "wdl_acc", "plys_to_end_loss"),
)


def _log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=1, keepdims=True)
    logs: Array = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return logs


def legal_log_chances(logits: Array, batch: Batch) -> Array:
    """For each of the batch's `moves`."""
    return _log_softmax(np.where(batch.mask, np.take_along_axis(logits, batch.moves, axis=1), NEVER))


def scores_of(outputs: Mapping[str, Array], batch: Batch) -> Iterator[tuple[str, Array, Array]]:
    """Each metric for every position, and which of them it applies to."""
    logs = legal_log_chances(outputs[POLICY], batch)
    every, finished = np.ones(len(logs), bool), batch.results != NO_RESULT
    yield "policy_acc", logs.argmax(axis=1) == batch.targets.argmax(axis=1), every
    yield "policy_loss", -(batch.targets * logs).sum(axis=1), every
    yield "policy_entropy", -(np.exp(logs) * logs).sum(axis=1), every
    results, values = batch.results * finished, outputs[VALUE][:, 0]
    yield "value_loss", (values - results) ** 2, finished
    yield "value_acc_sign", np.sign(values) == results, results != 0
    if WDL in outputs:
        logs = _log_softmax(outputs[WDL])
        yield "wdl_loss", -logs[np.arange(len(results)), results + 1], finished
        yield "wdl_acc", logs.argmax(axis=1) == results + 1, finished
    if PLIES in outputs:
        yield "plys_to_end_loss", (outputs[PLIES][:, 0] - plies_target(batch.plies_left)) ** 2, finished


def measure(
    predict: Predictor, batches: Iterable[Batch], groups: Callable[[Batch], Iterable[tuple[str, Array]]] = lambda _: ()
) -> Metrics:
    """Means over positions, with the policy taken over legal moves. A metric that applies to no position is 0.

    Each of the `groups` that has positions adds GROUP/positions and the main metrics as GROUP/NAME.
    """
    sums: dict[str, float] = collections.defaultdict(float)
    counts: collections.Counter[str] = collections.Counter()
    with np.errstate(all="ignore"):  # a diverged network shows as NaN
        for batch in batches:
            members = {f"{group}/": rows for group, rows in groups(batch) if rows.any()}
            for group, rows in members.items():
                sums[f"{group}positions"] += np.count_nonzero(rows)
            for name, scores, applies in scores_of(predict(batch.planes), batch):
                for group, rows in {"": applies, **(members if name in MAIN_METRICS else {})}.items():
                    sums[group + name] += float(scores[applies & rows].sum(dtype=np.float64))
                    counts[group + name] += np.count_nonzero(applies & rows)
    return {name: total / max(counts[name], 1) for name, total in sums.items()}


def overall(metrics: Metrics) -> Metrics:
    return {name: value for name, value in metrics.items() if "/" not in name}


def nested(metrics: Metrics) -> dict[str, Any]:
    """The overall metrics, and then a mapping for each group."""
    tree: dict[str, Any] = overall(metrics)
    for path, value in metrics.items():
        *groups, name = path.split("/")
        branch = functools.reduce(lambda branch, group: branch.setdefault(group, {}), groups, tree)
        branch[name] = round(value) if name == "positions" else value
    return tree


@kernel
def _mark_wins(positions: Array, played: Array, index: Array, board: Array, moves: Array, out: Array) -> None:
    for row in range(len(positions)):
        for i in range(legal_moves(positions[row], moves[0])):
            if index[policy_label(positions[row], moves[0, i] + 0)] == played[row]:
                board[0] = positions[row]
                play(board[0], moves[0, i] + 0)
                out[row] = outcome(board[0], legal_moves(board[0], moves[1])) == LOSS


@dataclass(frozen=True)
class PositionGroups:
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
