"""The metrics of training steps, which the log shows beside those of validations.

A metric does not apply to every position: a game without a result, for example, gives the WDL head no target. To
compare with validation, each logged metric is the plain mean over the positions that it applies to.

Such means cannot be averaged over processes. So a back end reports batch means, in which the other positions count as
zero, together with the share of the batch that each metric applies to. Both can be averaged, and are divided here.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

_SHARE_OF_METRIC = {
    "policy_loss": "policy_share",
    "policy_acc": "policy_share",
    "value_loss": "value_share",
    "wdl_loss": "result_share",
    "plys_to_end_loss": "plies_share",
}


def total_loss(metrics: Mapping[str, float], loss_factors: Mapping[str, float]) -> float:
    """Return the weighted sum of the heads' losses. A loss that was not measured counts as 0."""
    return sum(factor * metrics.get(name, 0.0) for name, factor in loss_factors.items())


def means_of_batch(
    losses: Mapping[str, Any], is_right: Any, targets: Any, loss_factors: Mapping[str, float]
) -> dict[str, Any]:
    """Return the total `loss`, the batch mean of each metric, and the shares.

    The arrays are NumPy's or a framework's, of the shape [rows, 1]. The `losses` include the weight of each position's
    phase. `is_right` says whether the likeliest move is the target's.
    """
    means = {"loss": sum([loss_factors[name] * loss.mean() for name, loss in losses.items()])}
    for name, loss in losses.items():
        means[name] = (loss * targets.inverse_phase_weight).mean()
    # The factor makes numbers of the truth values, of which PyTorch takes no mean.
    has_policy = 1.0 * (targets.policy.sum(1, keepdims=True) > 0)
    means["policy_acc"] = (is_right * has_policy).mean()
    means["policy_share"] = has_policy.mean()
    means["value_share"] = (1.0 * (targets.value_weight > 0)).mean()
    means["result_share"] = (1.0 * (targets.result_weight > 0)).mean()
    means["plies_share"] = (1.0 * (targets.plies_weight > 0)).mean()
    return means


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
    # The total is computed again as validation does it, without a user's own term. If it has blown up, the loop must
    # get to see that.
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
