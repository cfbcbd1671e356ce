"""The metrics of training steps, which the log shows beside those of validations.

A metric does not apply to every position: a game without a result, for example, gives the WDL head no target. To
compare with validation, each logged metric is the plain mean over the positions that it applies to.

Such means cannot be averaged over processes. So a back end reports batch means, in which the other positions count as
zero, together with the share of the batch that each metric applies to. Both can be averaged, and are divided here.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from crazyengine.interfaces import PLIES, VALUE, WDL

OWN_LOSS = "own_loss"  # The user's own term. Validation does not know it, so the logged total leaves it out too.

POLICY_SHARE = "policy_share"  # The share of positions whose phase has a weight above 0.
VALUE_SHARE = "value_share"  # The share that also has a value target.
RESULT_SHARE = "result_share"  # The share that also comes from a game with a result.

_SHARE_OF_METRIC = {
    "policy_loss": POLICY_SHARE,
    "policy_acc": POLICY_SHARE,
    "value_loss": VALUE_SHARE,
    "wdl_loss": RESULT_SHARE,
    "plys_to_end_loss": RESULT_SHARE,
}


def total_loss(metrics: Mapping[str, float], loss_factors: Mapping[str, float]) -> float:
    """Return the weighted sum of the heads' losses. A loss that was not measured counts as 0."""
    return sum(factor * metrics.get(name, 0.0) for name, factor in loss_factors.items())


def outputs_for_own_loss(outputs: Mapping[str, Any], log_policy: Any) -> dict[str, Any]:
    """Return the outputs that a user's loss term gets.

    The policy comes as the log probabilities of the moves that Targets lists, since a split graph has no other.
    """
    return {name: outputs[name] for name in (VALUE, WDL, PLIES) if name in outputs} | {"log_policy": log_policy}


def _share(metrics: Mapping[str, float], name: str) -> float:
    """Return the share of a batch's positions that a metric applies to."""
    return metrics[_SHARE_OF_METRIC[name]] if name in _SHARE_OF_METRIC else 1.0


def metrics_of_step(batch_means: Mapping[str, float], loss_factors: Mapping[str, float]) -> dict[str, float]:
    """Turn a back end's batch means into a step's metrics. A metric that applies to no position is left out."""
    metrics = {}
    for name, batch_mean in batch_means.items():
        share = _share(batch_means, name)
        if share:
            metrics[name] = batch_mean / share
    # The total is computed again as validation does it, unless it has blown up, which the loop must get to see.
    if math.isfinite(metrics["loss"]):
        metrics["loss"] = total_loss(metrics, loss_factors)
    return metrics


def mean_over_steps(steps: Sequence[Mapping[str, float]], loss_factors: Mapping[str, float]) -> dict[str, float]:
    """Average the metrics of several steps, each by the positions that it applied to. The shares are left out."""
    weighted_sums: dict[str, float] = {}
    total_shares: dict[str, float] = {}
    for metrics in steps:
        for name, value in metrics.items():
            if name not in _SHARE_OF_METRIC.values():
                share = _share(metrics, name)
                weighted_sums[name] = weighted_sums.get(name, 0.0) + value * share
                total_shares[name] = total_shares.get(name, 0.0) + share
    means = {name: weighted_sum / total_shares[name] for name, weighted_sum in weighted_sums.items()}
    means["loss"] = total_loss(means, loss_factors)
    return means
