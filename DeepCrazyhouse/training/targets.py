"""What the losses compare a network's outputs with."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from crazyengine.errors import InputError
from crazyengine.inference import PLIES, WDL
from crazyengine.jit import Array
from DeepCrazyhouse.data.games import NO_RESULT
from DeepCrazyhouse.data.loader.records import Batch
from DeepCrazyhouse.data.phases import phases_of
from DeepCrazyhouse.data.samples import Samples, has_value_target, value_targets
from DeepCrazyhouse.training.config import TrainConfig

MAX_PLIES_LEFT = 100
NEVER = -1e4  # added to a logit, it leaves no probability


class Targets(NamedTuple):
    """All but `moves` are float32. The rows of `policy` and `wdl` sum to the weight of their phase."""

    moves: Array  # [rows, width]: policy indices
    padding: Array  # [rows, width]: NEVER where there is no move, else 0
    policy: Array  # [rows, width]
    value: Array  # [rows, 1]
    wdl: Array  # [rows, 3]: loss, draw, win
    plies: Array  # [rows, 1]
    weight: Array  # [rows, 1]: the phase's, for `plies`; 0 for a game without a result
    value_weight: Array  # [rows, 1]: the phase's, for `value`; 0 where there is neither a result nor an evaluation
    unweigh: Array  # [rows, 1]: takes the phase's weight out of a loss, for the log; 0 where that weight is 0


def plies_target(plies_left: Array) -> Array:
    share: Array = np.minimum(plies_left, MAX_PLIES_LEFT) / np.float32(MAX_PLIES_LEFT)
    return share


def phase_weights_of(positions: Array, config: TrainConfig) -> Array:
    if not config.phase_weights:
        return np.ones(len(positions), np.float32)
    weights: Array = np.array(config.phase_weights, np.float32)[phases_of(positions, config.phase_definition)]
    return weights


def make_targets(batch: Batch, config: TrainConfig) -> Targets:
    policy = batch.targets
    if config.sparse_policy_label:
        policy = np.arange(policy.shape[1]) == policy.argmax(axis=1)[:, None]
    weights = phase_weights_of(batch.positions, config)[:, None]
    floats = (
        np.where(batch.mask, np.float32(0), np.float32(NEVER)),
        policy * weights,
        value_targets(batch.results, batch.evals, batch.plies_left, config.discount, config.q_value_ratio)[:, None],
        (batch.results[:, None] == np.arange(-1, 2)) * weights,
        plies_target(batch.plies_left)[:, None],
        (batch.results[:, None] != NO_RESULT) * weights,
        has_value_target(batch.results, batch.evals, config.q_value_ratio)[:, None] * weights,
        np.divide(1, weights, out=np.zeros_like(weights), where=weights > 0),
    )
    return Targets(batch.moves, *(np.ascontiguousarray(array, np.float32) for array in floats))


def loss_factors(config: TrainConfig) -> dict[str, float]:
    return {
        "policy_loss": config.policy_loss_factor,
        "value_loss": config.val_loss_factor,
        "wdl_loss": config.wdl_loss_factor,
        "plys_to_end_loss": config.plys_to_end_loss_factor,
    }


def check_learnable(config: TrainConfig, outputs: Collection[str], parts: Iterable[Samples]) -> None:
    """Raises InputError unless some position teaches one of the network's `outputs`. It reads until one does."""
    if config.policy_loss_factor and all(config.phase_weights):
        return
    learns_wdl = config.wdl_loss_factor and WDL in outputs
    learns_plies = config.plys_to_end_loss_factor and PLIES in outputs
    if not (config.policy_loss_factor or config.val_loss_factor or learns_wdl or learns_plies):
        raise InputError(
            "Nothing would be trained: policy_loss_factor and val_loss_factor are 0, "
            "and the network has no other head whose loss factor is above 0."
        )
    some_weigh = False
    for samples in parts:
        weighs = phase_weights_of(samples.positions, config) > 0
        some_weigh |= bool(weighs.any())
        results = samples.results[weighs]
        if (
            (config.policy_loss_factor and some_weigh)
            or (config.val_loss_factor and has_value_target(results, samples.evals[weighs], config.q_value_ratio).any())
            or ((learns_wdl or learns_plies) and (results != NO_RESULT).any())
        ):
            return
    if some_weigh:
        raise InputError("Nothing would be trained: policy_loss_factor is 0, and no position that counts has a result.")
    raise InputError("Nothing would be trained: phase_weights is 0 for every phase that has training positions.")
