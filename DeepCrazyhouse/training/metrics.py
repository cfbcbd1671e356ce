"""How well a network predicts games. The same code measures a run's validations and exported model files.

Metrics are a flat mapping. Those of all positions have plain names, such as `policy_acc`, and those of a group of
positions have a path, such as `phases/endgame/policy_acc`. `nested` turns the paths into the tree that JSON shows.
"""

import collections
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict, cast

import numpy as np

from crazyengine.interfaces import PLIES, POLICY, VALUE, WDL
from crazyengine.jit import Array, kernel
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.outcome import LOSS, outcome
from crazyengine.rules.play import play
from crazyengine.rules.position import POSITION
from crazyengine.rules.variants import ALL_VARIANTS, VARIANTS, XIANGQI
from DeepCrazyhouse.backends.base import MASKED_LOGIT
from DeepCrazyhouse.data.games import NO_EVAL, NO_RESULT
from DeepCrazyhouse.data.loader.records import Batch
from DeepCrazyhouse.data.phases import phase_names, phases_of
from DeepCrazyhouse.data.samples import value_targets
from DeepCrazyhouse.training.config import OwnMetric
from DeepCrazyhouse.training.targets import knows_plies_left, plies_target

Predictor = Callable[[Array], Mapping[str, Array]]
"""A predictor maps a batch of planes to a network's outputs, by their names."""

Metrics = dict[str, float]

METRICS = (
    "policy_acc",
    "policy_loss",
    "policy_entropy",
    "value_loss",
    "value_acc_sign",
    "wdl_loss",
    "wdl_acc",
    "plys_to_end_loss",
)
MAIN_METRICS = ("policy_acc", "policy_loss", "value_loss", "value_acc_sign")  # These are also measured for each group.


class NestedMetrics(TypedDict, total=False):
    """Metrics as JSON shows them. A head that the network lacks, or a group without positions, has no key."""

    loss: float  # Only a validation has this weighted sum.
    policy_acc: float
    policy_loss: float
    policy_entropy: float
    value_loss: float
    value_acc_sign: float
    wdl_loss: float
    wdl_acc: float
    plys_to_end_loss: float
    # Each group holds its number of `positions` and the main metrics.
    phases: dict[str, Metrics]
    variants: dict[str, Metrics]
    mate_in_one: Metrics


class PositionScores(NamedTuple):
    """One metric for each position of a batch."""

    metric: str
    values: Array
    applies: Array  # Whether the metric counts for the position.


@dataclass(frozen=True)
class PositionGroups:
    """Sorts positions into the groups that get metrics of their own: by phase, by variant, and mates in one."""

    variant: str  # The variant of the dataset.
    phase_definition: str = "lichess"

    def members(self, batch: Batch) -> dict[str, Array]:
        """Map each group's path to a boolean mask of the batch's rows."""
        groups = {}
        phases = phases_of(batch.positions, self.phase_definition)
        for phase, name in enumerate(phase_names(self.phase_definition)):
            groups[f"phases/{name}"] = phases == phase
        if self.variant == ALL_VARIANTS:
            for name, variant in VARIANTS.items():
                groups[f"variants/{name}"] = batch.positions["variant"] == variant.code
        if self.variant != XIANGQI:
            groups["mate_in_one"] = self._target_move_wins(batch) & batch.targets.any(axis=1)
        return groups

    def _target_move_wins(self, batch: Batch) -> Array:
        rows = len(batch.positions)
        wins = np.zeros(rows, bool)
        _mark_winning_moves(
            positions=batch.positions,
            target_columns=batch.targets.argmax(axis=1),
            scratch_position=np.zeros(1, POSITION),
            moves=np.empty(MAX_MOVES, np.int16),
            replies=np.empty(MAX_MOVES, np.int16),
            wins=wins,
        )
        return wins


@kernel
def _mark_winning_moves(
    positions: Array, target_columns: Array, scratch_position: Array, moves: Array, replies: Array, wins: Array
) -> None:
    """Set `wins` for each position whose target's likeliest move wins the game at once.

    A batch that is not mirrored lists the legal moves in the generator's order, so a column names the move.
    """
    for row in range(len(positions)):
        if target_columns[row] < legal_moves(positions[row], moves):
            scratch_position[0] = positions[row]
            after = scratch_position[0]
            play(after, moves[target_columns[row]])
            wins[row] = outcome(after, legal_moves(after, replies)) == LOSS


def _log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=1, keepdims=True)
    log_probabilities: Array = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return log_probabilities


def legal_log_chances(logits: Array, batch: Batch) -> Array:
    """Return the log probability of each of the batch's `policy_indices`, from a softmax over the legal moves only."""
    move_logits = np.take_along_axis(logits, batch.policy_indices, axis=1)
    return _log_softmax(np.where(batch.is_move, move_logits, MASKED_LOGIT))


def _score_positions(outputs: Mapping[str, Array], batch: Batch) -> Iterator[PositionScores]:
    """Yield the scores of each metric that the network has a head for."""
    rows = len(batch.results)
    has_move = batch.targets.any(axis=1)
    log_policy = legal_log_chances(outputs[POLICY], batch)
    yield PositionScores("policy_acc", log_policy.argmax(axis=1) == batch.targets.argmax(axis=1), applies=has_move)
    yield PositionScores("policy_loss", -(batch.targets * log_policy).sum(axis=1), applies=has_move)
    yield PositionScores("policy_entropy", -(np.exp(log_policy) * log_policy).sum(axis=1), applies=has_move)

    has_result = batch.results != NO_RESULT
    results = np.where(has_result, batch.results, 0)
    values = outputs[VALUE][:, 0]
    # A position without a result is held to its score.
    truths = np.where(has_result, results, value_targets(batch.results, batch.evals, batch.plies_left, q_value_ratio=1))
    yield PositionScores("value_loss", (values - truths) ** 2, applies=has_result | (batch.evals != NO_EVAL))
    yield PositionScores("value_acc_sign", np.sign(values) == np.sign(truths), applies=truths != 0)

    if WDL in outputs:
        log_wdl = _log_softmax(outputs[WDL])
        result_columns = results + 1  # The columns are loss, draw and win.
        yield PositionScores("wdl_loss", -log_wdl[np.arange(rows), result_columns], applies=has_result)
        yield PositionScores("wdl_acc", log_wdl.argmax(axis=1) == result_columns, applies=has_result)
    if PLIES in outputs:
        errors = outputs[PLIES][:, 0] - plies_target(batch.plies_left)
        yield PositionScores("plys_to_end_loss", errors**2, applies=knows_plies_left(batch))


def measure(
    predict: Predictor,
    batches: Iterable[Batch],
    groups: PositionGroups | None = None,
    own_metrics: Mapping[str, OwnMetric] | None = None,
) -> Metrics:
    """Return each metric's mean over the positions that it applies to, or 0 if it applies to none.

    Each of the `groups` that has positions adds GROUP/positions, and the main metrics as GROUP/NAME.
    """
    sums: dict[str, float] = collections.defaultdict(float)
    counts: collections.Counter[str] = collections.Counter()

    def add(path: str, values: Array) -> None:
        sums[path] += float(values.sum(dtype=np.float64))
        counts[path] += len(values)

    with np.errstate(all="ignore"):  # A network that has diverged shows as NaN, without NumPy's warnings.
        for batch in batches:
            all_groups = groups.members(batch) if groups else {}
            present_groups = {group: rows for group, rows in all_groups.items() if rows.any()}
            for group, rows in present_groups.items():
                sums[f"{group}/positions"] += np.count_nonzero(rows)  # This has no count, so it stays a sum.
            outputs = predict(batch.planes)
            for name, own_metric in (own_metrics or {}).items():
                add(name, np.ravel(own_metric(outputs, batch)))
            for scores in _score_positions(outputs, batch):
                add(scores.metric, scores.values[scores.applies])
                if scores.metric in MAIN_METRICS:
                    for group, rows in present_groups.items():
                        add(f"{group}/{scores.metric}", scores.values[scores.applies & rows])
    return {path: total / max(counts[path], 1) for path, total in sums.items()}


def overall(metrics: Metrics) -> Metrics:
    """Return the metrics of all positions, without those of the groups."""
    return {name: value for name, value in metrics.items() if "/" not in name}


def nested(metrics: Metrics) -> NestedMetrics:
    """Return the overall metrics, followed by a mapping for each group."""
    tree: dict[str, Any] = overall(metrics)
    for path, value in metrics.items():
        *groups, name = path.split("/")
        branch = tree
        for group in groups:
            branch = branch.setdefault(group, {})
        branch[name] = round(value) if name == "positions" else value
    return cast(NestedMetrics, tree)
