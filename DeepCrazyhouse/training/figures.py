"""The training figures in the log. Like validation's, each is a plain mean over the positions that it applies to.

A back end gives means over all rows, in which the other positions count as zero, and the share of rows that each kind
of figure applies to. Both can be averaged over processes. They are divided only here.
"""

import math
from collections.abc import Mapping, Sequence

Figures = dict[str, float]

POLICY_SHARE = "policy_share"
VALUE_SHARE = "value_share"
RESULT_SHARE = "result_share"

_SHARE_OF = {
    "policy_loss": POLICY_SHARE,
    "policy_acc": POLICY_SHARE,
    "value_loss": VALUE_SHARE,
    "wdl_loss": RESULT_SHARE,
    "plys_to_end_loss": RESULT_SHARE,
}


def _total(figures: Figures, factors: Mapping[str, float]) -> float:
    return sum(factor * figures.get(name, 0.0) for name, factor in factors.items())


def of_step(over_all_rows: Mapping[str, float], factors: Mapping[str, float]) -> Figures:
    """A figure that applies to no position is left out. `loss` is the sum by the `factors`, as in validation."""
    figures = {}
    for name, value in over_all_rows.items():
        share = over_all_rows[_SHARE_OF[name]] if name in _SHARE_OF else 1.0
        if share:
            figures[name] = value / share
    if math.isfinite(figures["loss"]):  # The loop must still see a loss that has blown up.
        figures["loss"] = _total(figures, factors)
    return figures


def of_steps(steps: Sequence[Mapping[str, float]], factors: Mapping[str, float]) -> Figures:
    """The means over the positions of several steps, without the shares."""
    means = {}
    for name in dict.fromkeys(name for step in steps for name in step):
        if name in _SHARE_OF.values():
            continue
        having = [step for step in steps if name in step]
        weights = [step[_SHARE_OF[name]] if name in _SHARE_OF else 1.0 for step in having]
        means[name] = sum(step[name] * weight for step, weight in zip(having, weights, strict=True)) / sum(weights)
    means["loss"] = _total(means, factors)
    return means
