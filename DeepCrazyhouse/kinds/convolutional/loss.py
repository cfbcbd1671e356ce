"""The loss of a convolutional network. It uses only operations that MXNet and PyTorch spell alike."""

from collections.abc import Callable, Mapping
from typing import Any

from crazyengine.interfaces import PLIES, POLICY, VALUE, WDL
from DeepCrazyhouse.backends.base import BackendSettings
from DeepCrazyhouse.backends.step_metrics import means_of_batch
from DeepCrazyhouse.kinds.convolutional.from_to_policy import PAIRS


def loss_and_metrics(
    framework: Any,
    gather: Callable[[Any, Any], Any],
    outputs: Mapping[str, Any],
    targets: Any,
    settings: BackendSettings,
    move_pairs: Any = None,
) -> dict[str, Any]:
    """Return the loss to minimize as `loss`, and the batch mean of each metric under its name.

    `targets` is a Targets record of the framework's tensors. `gather` picks entries from each row of a table by their
    indices. For a split policy, `move_pairs` has each move's index in PAIRS.
    """
    move_logits = gather(outputs[POLICY], targets.policy_indices) + targets.padding
    if PAIRS in outputs:
        move_logits = move_logits + gather(outputs[PAIRS], move_pairs)
    legal_log_policy = move_logits.log_softmax(-1)
    if settings.mask_illegal_moves:
        log_policy = legal_log_policy
    else:
        log_policy = gather(outputs[POLICY].log_softmax(-1), targets.policy_indices)

    losses = {
        "policy_loss": -(log_policy * targets.policy).sum(1, keepdims=True),
        "value_loss": (outputs[VALUE].reshape((-1, 1)) - targets.value).square() * targets.value_weight,
    }
    if WDL in outputs:
        losses["wdl_loss"] = -(outputs[WDL].log_softmax(-1) * targets.wdl).sum(1, keepdims=True)
    if PLIES in outputs:
        losses["plys_to_end_loss"] = (outputs[PLIES].reshape((-1, 1)) - targets.plies).square() * targets.plies_weight
    is_right = legal_log_policy.argmax(1, keepdims=True) == targets.policy.argmax(1, keepdims=True)
    means = means_of_batch(losses, is_right, targets, settings.loss_factors)

    if settings.own_loss:
        # The user's term gets the policy only for the moves that Targets lists, since a split graph has no other.
        heads = {name: outputs[name] for name in (VALUE, WDL, PLIES) if name in outputs}
        means["own_loss"] = settings.own_loss(framework, heads | {"log_policy": legal_log_policy}, targets).mean()
        means["loss"] = means["loss"] + means["own_loss"]
    return means
