"""The loss, in PyTorch."""

from typing import Any

import torch

from crazyengine.inference import PLIES, POLICY, VALUE, WDL
from DeepCrazyhouse.nets.pytorch.graph import Tensors
from DeepCrazyhouse.nets.sparse_policy import PAIRS


def loss_figures(out: Tensors, t: Any, places: torch.Tensor | None, factors: dict[str, float], masked: bool) -> Tensors:
    """`loss`, and its parts for the log. `t` holds the Targets, and `places` belongs to a split policy."""

    def mean(values: torch.Tensor) -> torch.Tensor:
        return values.sum(1).mean()

    moves = t.moves.long()
    logits = out[POLICY].gather(1, moves) + t.padding
    legal = (logits if places is None else logits + out[PAIRS].gather(1, places[moves])).log_softmax(1)
    scored = legal if masked else out[POLICY].log_softmax(1).gather(1, moves)
    losses = {"policy_loss": -mean(scored * t.policy), "value_loss": mean((out[VALUE] - t.value) ** 2 * t.weight)}
    if WDL in out:
        losses["wdl_loss"] = -mean(out[WDL].log_softmax(1) * t.wdl)
    if PLIES in out:
        losses["plys_to_end_loss"] = mean((out[PLIES] - t.plies) ** 2 * t.weight)
    total = sum([factors[name] * loss for name, loss in losses.items()])
    return {"loss": total, **losses, "policy_acc": (legal.argmax(1) == t.policy.argmax(1)).float().mean()}
