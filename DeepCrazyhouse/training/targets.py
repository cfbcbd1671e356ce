"""The targets that the losses compare a network's outputs with, and a check that a run has any to learn from."""

from collections.abc import Collection, Iterable

import numpy as np

from crazyengine.errors import InputError
from crazyengine.interfaces import PLIES, WDL
from crazyengine.jit import Array
from DeepCrazyhouse.backends.base import MASKED_LOGIT, Targets
from DeepCrazyhouse.data.games import NO_RESULT
from DeepCrazyhouse.data.loader.records import Batch
from DeepCrazyhouse.data.phases import phases_of
from DeepCrazyhouse.data.samples import UNKNOWN_PLIES, Samples, has_value_target, value_targets
from DeepCrazyhouse.training.config import LossSettings

MAX_PLIES_LEFT = 100
_WDL_RESULTS = np.array([-1, 0, 1])  # The result that each column of the WDL head stands for.


def plies_target(plies_left: Array) -> Array:
    share: Array = np.minimum(plies_left, MAX_PLIES_LEFT) / np.float32(MAX_PLIES_LEFT)
    return share


def knows_plies_left(batch: Batch) -> Array:
    """Return which positions come from a game that is known to its end."""
    is_known: Array = (batch.results != NO_RESULT) & (batch.plies_left != UNKNOWN_PLIES)
    return is_known


def _phase_weights(positions: Array, settings: LossSettings) -> Array:
    if not settings.phase_weights:
        return np.ones(len(positions), np.float32)
    phases = phases_of(positions, settings.phase_definition)
    weights: Array = np.array(settings.phase_weights, np.float32)[phases]
    return weights


def _float32(array: Array) -> Array:
    return np.ascontiguousarray(array, np.float32)


def make_targets(batch: Batch, settings: LossSettings) -> Targets:
    policy = batch.targets
    if settings.sparse_policy_label:
        likeliest = policy.argmax(axis=1)
        policy = (np.arange(policy.shape[1]) == likeliest[:, None]) & (policy > 0)

    values = value_targets(batch.results, batch.evals, batch.plies_left, settings.discount, settings.q_value_ratio)
    has_value = has_value_target(batch.results, batch.evals, settings.q_value_ratio)
    results = batch.results[:, None]
    weights = _phase_weights(batch.positions, settings)[:, None]
    return Targets(
        policy_indices=batch.policy_indices,
        padding=~batch.is_move * np.float32(MASKED_LOGIT),
        policy=_float32(policy * weights),
        value=_float32(values[:, None]),
        wdl=_float32((results == _WDL_RESULTS) * weights),
        plies=_float32(plies_target(batch.plies_left)[:, None]),
        result_weight=_float32((results != NO_RESULT) * weights),
        plies_weight=_float32(knows_plies_left(batch)[:, None] * weights),
        value_weight=_float32(has_value[:, None] * weights),
        inverse_phase_weight=_float32(np.divide(1, weights, out=np.zeros_like(weights), where=weights > 0)),
    )


def check_learnable(settings: LossSettings, outputs: Collection[str], parts: Iterable[Samples]) -> None:
    """Raise InputError unless some position gives a loss to one of the network's `outputs`.

    The parts are read only until such a position is found, and with the usual settings not at all.
    """
    learns_policy = settings.policy_loss_factor > 0
    if learns_policy and all(settings.phase_weights):
        return
    learns_value = settings.val_loss_factor > 0
    learns_wdl = settings.wdl_loss_factor > 0 and WDL in outputs
    learns_plies = settings.plys_to_end_loss_factor > 0 and PLIES in outputs
    if not (learns_policy or learns_value or learns_wdl or learns_plies):
        raise InputError(
            "Nothing would be trained: policy_loss_factor and val_loss_factor are 0, "
            "and the network has no other head whose loss factor is above 0."
        )

    found_weighted_position = False
    for samples in parts:
        has_weight = _phase_weights(samples.positions, settings) > 0
        if not has_weight.any():
            continue
        found_weighted_position = True
        results = samples.results[has_weight]
        if learns_policy:
            return
        if learns_value and has_value_target(results, samples.evals[has_weight], settings.q_value_ratio).any():
            return
        if (learns_wdl or learns_plies) and (results != NO_RESULT).any():
            return

    if found_weighted_position:
        raise InputError("Nothing would be trained: policy_loss_factor is 0, and no position that counts has a result.")
    raise InputError("Nothing would be trained: phase_weights is 0 for every phase that has training positions.")
