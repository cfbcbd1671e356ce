"""Which trial of a sweep is the best. Trials that differ only in their seed are judged together, by their mean."""

import statistics
from collections.abc import Sequence
from typing import Any

SEED = "seed"

# A row's columns depend on the sweep: the trial's name, its varied settings and its outcome.
TrialRow = dict[str, Any]

_AVERAGED = ("elo", "policy_acc", "policy_loss", "value_loss")


def ranking_metric(rows: Sequence[TrialRow]) -> str:
    """Return the column that decides: the result of a match if all trials have played the same level."""
    if all("elo" in row for row in rows) and len({row.get("level") for row in rows}) == 1:
        return "elo"
    has_moves = any(row["policy_acc"] for row in rows)
    return "policy_acc" if has_moves else "value_loss"


def _merit(row: TrialRow, metric: str) -> float:
    return float(-row[metric] if metric == "value_loss" else row[metric])


def _groups(rows: Sequence[TrialRow], varied_keys: Sequence[str]) -> list[list[TrialRow]]:
    """Return the rows that differ only in their seed together, the best group first."""
    groups: dict[tuple[Any, ...], list[TrialRow]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in varied_keys if key != SEED), []).append(row)
    metric = ranking_metric(rows)
    return sorted(groups.values(), key=lambda group: -statistics.fmean(_merit(row, metric) for row in group))


def best_trial(rows: Sequence[TrialRow], varied_keys: Sequence[str]) -> TrialRow:
    """Return the best trial among those with the best settings."""
    metric = ranking_metric(rows)
    return max(_groups(rows, varied_keys)[0], key=lambda row: _merit(row, metric))


def means_over_seeds(rows: Sequence[TrialRow], varied_keys: Sequence[str]) -> list[TrialRow]:
    """Return a row for each combination of settings, the best first. A `_spread` is the standard deviation."""
    metrics = [name for name in _AVERAGED if all(name in row for row in rows) and any(row[name] for row in rows)]
    means = []
    for group in _groups(rows, varied_keys):
        mean = {key: group[0][key] for key in varied_keys if key != SEED} | {"seeds": len(group)}
        for name in metrics:
            values = [row[name] for row in group]
            mean[name] = statistics.fmean(values)
            mean[f"{name}_spread"] = statistics.stdev(values) if len(values) > 1 else None
        means.append(mean)
    return means
