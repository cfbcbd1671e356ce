"""The loss as a Gluon block. It computes the same as pytorch_loss.py."""

from typing import Any

from crazyengine.interfaces import PLIES, POLICY, VALUE, WDL
from DeepCrazyhouse.backends.base import BackendSettings, Targets
from DeepCrazyhouse.backends.step_metrics import OWN_LOSS, POLICY_SHARE, RESULT_SHARE, VALUE_SHARE, outputs_for_own_loss
from DeepCrazyhouse.kinds.convolutional.from_to_policy import PAIRS
from DeepCrazyhouse.nets.mxnet.library import import_mxnet

mx = import_mxnet()


def _gather(ops: Any, table: Any, flat_indices: Any) -> Any:
    """Pick [rows, width] entries from a [rows, columns] table. In `reshape`, a 0 keeps the size of that axis."""
    column = ops.reshape(table, (-1, 1))
    return ops.reshape(ops.take(column, flat_indices), (0, -1))


class GluonLoss(mx.gluon.HybridBlock):  # type: ignore[misc,name-defined]
    """Returns the loss to minimize, and a vector with the batch mean of each metric in `metric_names`.

    A hybridized block takes only a flat list of arrays. This one takes the network's outputs, then the fields of
    Targets, and last, for a split policy, each move's index in PAIRS. All indices count through the whole batch.
    """

    def __init__(self, output_names: list[str], settings: BackendSettings) -> None:
        super().__init__()
        self._output_names = output_names
        self._settings = settings
        self.metric_names: list[str] = []  # The first call fills this in.

    def hybrid_forward(self, ops: Any, *arrays: Any) -> tuple[Any, Any]:
        """Compute both results with `ops`, Gluon's F: mx.sym once the block is hybridized, and mx.nd before."""
        remaining = iter(arrays)
        outputs = {name: next(remaining) for name in self._output_names}
        targets: Any = Targets(**{name: next(remaining) for name in Targets._fields})

        move_logits = _gather(ops, outputs[POLICY], targets.policy_indices) + targets.padding
        if PAIRS in outputs:
            move_logits = move_logits + _gather(ops, outputs[PAIRS], next(remaining))
        legal_log_policy = ops.log_softmax(move_logits)
        if self._settings.mask_illegal_moves:
            log_policy = legal_log_policy
        else:
            log_policy = _gather(ops, ops.log_softmax(outputs[POLICY]), targets.policy_indices)

        # Each loss has one row for each position, and includes the weight of the position's phase.
        losses = {
            "policy_loss": -ops.sum(log_policy * targets.policy, axis=1, keepdims=True),
            "value_loss": ops.square(ops.reshape(outputs[VALUE], (0, 1)) - targets.value) * targets.value_weight,
        }
        if WDL in outputs:
            losses["wdl_loss"] = -ops.sum(ops.log_softmax(outputs[WDL]) * targets.wdl, axis=1, keepdims=True)
        if PLIES in outputs:
            plies_error = ops.reshape(outputs[PLIES], (0, 1)) - targets.plies
            losses["plys_to_end_loss"] = ops.square(plies_error) * targets.result_weight
        factors = self._settings.loss_factors
        total = ops.add_n(*(factors[name] * ops.mean(loss) for name, loss in losses.items()))

        has_weight = targets.inverse_phase_weight > 0
        predicted_move = ops.argmax(legal_log_policy, axis=1, keepdims=True)
        target_move = ops.argmax(targets.policy, axis=1, keepdims=True)
        batch_means = {"loss": total}
        if self._settings.own_loss:
            own_term = ops.mean(self._settings.own_loss(ops, outputs_for_own_loss(outputs, legal_log_policy), targets))
            total = total + own_term
            batch_means = {"loss": total, OWN_LOSS: own_term}
        for name, loss in losses.items():
            batch_means[name] = ops.mean(loss * targets.inverse_phase_weight)
        batch_means["policy_acc"] = ops.mean((predicted_move == target_move) * has_weight)
        batch_means[POLICY_SHARE] = ops.mean(has_weight)
        batch_means[VALUE_SHARE] = ops.mean(targets.value_weight > 0)
        batch_means[RESULT_SHARE] = ops.mean(targets.result_weight > 0)

        self.metric_names = list(batch_means)
        return total, ops.concat(*map(ops.stop_gradient, batch_means.values()), dim=0)
