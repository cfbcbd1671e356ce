"""The loss, in PyTorch."""

from typing import Any

import torch

from crazyengine.inference import PLIES, POLICY, VALUE, WDL
from DeepCrazyhouse.nets.from_to_policy import PAIRS
from DeepCrazyhouse.nets.pytorch.graph import Tensors
from DeepCrazyhouse.training.figures import POLICY_SHARE, RESULT_SHARE, VALUE_SHARE


def loss_figures(out: Tensors, t: Any, places: torch.Tensor | None, factors: dict[str, float], masked: bool) -> Tensors:
    """`loss`, and the figures as means over all rows. `t` holds the Targets, and `places` belongs to a split policy."""
    moves = t.moves.long()
    logits = out[POLICY].gather(1, moves) + t.padding
    legal = (logits if places is None else logits + out[PAIRS].gather(1, places[moves])).log_softmax(1)
    scored = legal if masked else out[POLICY].log_softmax(1).gather(1, moves)
    by_row = {
        "policy_loss": -(scored * t.policy).sum(1, keepdim=True),
        "value_loss": (out[VALUE] - t.value) ** 2 * t.value_weight,
    }
    if WDL in out:
        by_row["wdl_loss"] = -(out[WDL].log_softmax(1) * t.wdl).sum(1, keepdim=True)
    if PLIES in out:
        by_row["plys_to_end_loss"] = (out[PLIES] - t.plies) ** 2 * t.weight
    counts = t.unweigh > 0
    is_right = legal.argmax(1, keepdim=True) == t.policy.argmax(1, keepdim=True)
    return {
        "loss": sum([factors[name] * rows.mean() for name, rows in by_row.items()]),
        **{name: (rows.detach() * t.unweigh).mean() for name, rows in by_row.items()},
        "policy_acc": (is_right & counts).float().mean(),
        POLICY_SHARE: counts.float().mean(),
        VALUE_SHARE: (t.value_weight > 0).float().mean(),
        RESULT_SHARE: (t.weight > 0).float().mean(),
    }
