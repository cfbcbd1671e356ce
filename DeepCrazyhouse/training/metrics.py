"""How well a network predicts games. One measure serves the trainer and exported files."""

import collections
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from crazyengine.inference import PLIES, POLICY, VALUE, WDL
from crazyengine.jit import Array
from DeepCrazyhouse.data.batches import Batch
from DeepCrazyhouse.data.games import NO_RESULT
from DeepCrazyhouse.training.targets import NEVER, plies_target

Predictor = Callable[[Array], Mapping[str, Array]]
Metrics = dict[str, float]

METRICS = (
    *("policy_acc", "policy_loss", "policy_entropy", "value_loss", "value_acc_sign"),
    *("wdl_loss", "wdl_acc", "plys_to_end_loss"),
)


def _log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=1, keepdims=True)
    logs: Array = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return logs


def _scores(outputs: Mapping[str, Array], batch: Batch) -> Iterator[tuple[str, Array]]:
    """Each metric for every position that it applies to."""
    logs = _log_softmax(np.where(batch.mask, np.take_along_axis(outputs[POLICY], batch.moves, axis=1), NEVER))
    yield "policy_acc", logs.argmax(axis=1) == batch.targets.argmax(axis=1)
    yield "policy_loss", -(batch.targets * logs).sum(axis=1)
    yield "policy_entropy", -(np.exp(logs) * logs).sum(axis=1)
    finished = batch.results != NO_RESULT
    results, values = batch.results[finished], outputs[VALUE][finished, 0]
    yield "value_loss", (values - results) ** 2
    yield "value_acc_sign", (np.sign(values) == results)[results != 0]
    if WDL in outputs:
        logs = _log_softmax(outputs[WDL][finished])
        yield "wdl_loss", -logs[np.arange(len(results)), results + 1]
        yield "wdl_acc", logs.argmax(axis=1) == results + 1
    if PLIES in outputs:
        yield "plys_to_end_loss", (outputs[PLIES][:, 0] - plies_target(batch.plies_left))[finished] ** 2


def measure(predict: Predictor, batches: Iterable[Batch]) -> Metrics:
    """Means over positions, with the policy taken over legal moves. A metric that applies to no position is 0."""
    sums: dict[str, float] = collections.defaultdict(float)
    counts: collections.Counter[str] = collections.Counter()
    with np.errstate(all="ignore"):  # a diverged network shows as NaN
        for batch in batches:
            for name, scores in _scores(predict(batch.planes), batch):
                sums[name] += float(scores.sum(dtype=np.float64))
                counts[name] += len(scores)
    return {name: total / max(counts[name], 1) for name, total in sums.items()}
