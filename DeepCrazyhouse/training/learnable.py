"""Refusing a run whose loss would be zero for every position."""

from collections.abc import Collection, Iterable

from crazyengine.errors import InputError
from crazyengine.inference import PLIES, WDL
from DeepCrazyhouse.data.games import NO_RESULT
from DeepCrazyhouse.data.samples import Samples, has_value_target
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.targets import phase_weights_of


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
