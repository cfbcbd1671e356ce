"""What the losses compare a network's outputs with."""

from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array
from DeepCrazyhouse.data.batches import Batch
from DeepCrazyhouse.data.games import NO_RESULT
from DeepCrazyhouse.data.phases import phases_of
from DeepCrazyhouse.data.samples import value_targets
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
    weight: Array  # [rows, 1]: the phase's, for `value` and `plies`; 0 for a game without a result


def plies_target(plies_left: Array) -> Array:
    share: Array = np.minimum(plies_left, MAX_PLIES_LEFT) / np.float32(MAX_PLIES_LEFT)
    return share


def make_targets(batch: Batch, config: TrainConfig) -> Targets:
    policy = batch.targets
    if config.sparse_policy_label:
        policy = np.arange(policy.shape[1]) == policy.argmax(axis=1)[:, None]
    weights = np.ones((len(policy), 1), np.float32)
    if config.phase_weights:
        weights[:, 0] = np.take(config.phase_weights, phases_of(batch.positions, config.phase_definition))
    floats = (
        np.where(batch.mask, np.float32(0), np.float32(NEVER)),
        policy * weights,
        value_targets(batch.results, batch.evals, batch.plies_left, config.discount, config.q_value_ratio)[:, None],
        (batch.results[:, None] == np.arange(-1, 2)) * weights,
        plies_target(batch.plies_left)[:, None],
        (batch.results[:, None] != NO_RESULT) * weights,
    )
    return Targets(batch.moves, *(np.ascontiguousarray(array, np.float32) for array in floats))


def loss_factors(config: TrainConfig) -> dict[str, float]:
    return {
        "policy_loss": config.policy_loss_factor,
        "value_loss": config.val_loss_factor,
        "wdl_loss": config.wdl_loss_factor,
        "plys_to_end_loss": config.plys_to_end_loss_factor,
    }
