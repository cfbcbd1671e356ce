"""The loss in PyTorch. It computes the same as gluon_loss.py."""

from typing import Any

import torch

from crazyengine.interfaces import PLIES, POLICY, VALUE, WDL
from DeepCrazyhouse.backends.base import BackendSettings
from DeepCrazyhouse.backends.step_metrics import OWN_LOSS, POLICY_SHARE, RESULT_SHARE, VALUE_SHARE, outputs_for_own_loss
from DeepCrazyhouse.kinds.convolutional.from_to_policy import PAIRS
from DeepCrazyhouse.nets.pytorch.graph import Tensors


def loss_and_metrics(
    outputs: Tensors, targets: Any, settings: BackendSettings, pair_indices: torch.Tensor | None = None
) -> Tensors:
    """Return the loss to minimize as `loss`, and the batch mean of each metric under its name.

    `targets` is a Targets record of tensors. For a split policy, `pair_indices` maps a move to its column of PAIRS.
    """
    policy_indices = targets.policy_indices.long()
    move_logits = outputs[POLICY].gather(1, policy_indices) + targets.padding
    if pair_indices is not None:
        move_logits = move_logits + outputs[PAIRS].gather(1, pair_indices[policy_indices])
    legal_log_policy = move_logits.log_softmax(1)
    if settings.mask_illegal_moves:
        log_policy = legal_log_policy
    else:
        log_policy = outputs[POLICY].log_softmax(1).gather(1, policy_indices)

    # Each loss has one row for each position, and includes the weight of the position's phase.
    losses = {
        "policy_loss": -(log_policy * targets.policy).sum(1, keepdim=True),
        "value_loss": (outputs[VALUE] - targets.value) ** 2 * targets.value_weight,
    }
    if WDL in outputs:
        losses["wdl_loss"] = -(outputs[WDL].log_softmax(1) * targets.wdl).sum(1, keepdim=True)
    if PLIES in outputs:
        losses["plys_to_end_loss"] = (outputs[PLIES] - targets.plies) ** 2 * targets.result_weight
    total = sum([settings.loss_factors[name] * loss.mean() for name, loss in losses.items()])

    has_weight = targets.inverse_phase_weight > 0
    predicted_move = legal_log_policy.argmax(1, keepdim=True)
    target_move = targets.policy.argmax(1, keepdim=True)
    batch_means = {"loss": total}
    if settings.own_loss:
        own_term = settings.own_loss(torch, outputs_for_own_loss(outputs, legal_log_policy), targets).mean()
        batch_means = {"loss": total + own_term, OWN_LOSS: own_term.detach()}
    for name, loss in losses.items():
        batch_means[name] = (loss.detach() * targets.inverse_phase_weight).mean()
    batch_means["policy_acc"] = ((predicted_move == target_move) & has_weight).float().mean()
    batch_means[POLICY_SHARE] = has_weight.float().mean()
    batch_means[VALUE_SHARE] = (targets.value_weight > 0).float().mean()
    batch_means[RESULT_SHARE] = (targets.result_weight > 0).float().mean()
    return batch_means
