"""The loss, as a Gluon block."""

from typing import Any

from crazyengine.inference import PLIES, POLICY, VALUE, WDL
from DeepCrazyhouse.nets.from_to_policy import PAIRS
from DeepCrazyhouse.nets.mxnet.library import import_mxnet
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.figures import POLICY_SHARE, RESULT_SHARE, VALUE_SHARE
from DeepCrazyhouse.training.targets import Targets, loss_factors

mx = import_mxnet()


class Loss(mx.gluon.HybridBlock):  # type: ignore[misc,name-defined]
    """Gives the loss, and the figures in `names` as means over all rows.

    It takes the network's outputs, the Targets, and with a split policy the moves' places in PAIRS.
    Places count through the whole batch.
    """

    def __init__(self, outputs: list[str], config: TrainConfig) -> None:
        super().__init__()
        self._outputs, self._config = outputs, config
        self.names: list[str] = []

    def hybrid_forward(self, f: Any, *arrays: Any) -> tuple[Any, Any]:
        out = dict(zip(self._outputs, arrays, strict=False))
        t: Any = Targets(*arrays[len(out) : len(out) + len(Targets._fields)])

        def pick(table: Any, places: Any) -> Any:
            return f.reshape(f.take(f.reshape(table, (-1, 1)), places), (0, -1))

        logits = pick(out[POLICY], t.moves) + t.padding
        legal = f.log_softmax(logits + pick(out[PAIRS], arrays[-1]) if PAIRS in out else logits)
        scored = legal if self._config.mask_illegal_moves else pick(f.log_softmax(out[POLICY]), t.moves)
        by_row = {
            "policy_loss": -f.sum(scored * t.policy, axis=1, keepdims=True),
            "value_loss": f.square(f.reshape(out[VALUE], (0, 1)) - t.value) * t.value_weight,
        }
        if WDL in out:
            by_row["wdl_loss"] = -f.sum(f.log_softmax(out[WDL]) * t.wdl, axis=1, keepdims=True)
        if PLIES in out:
            by_row["plys_to_end_loss"] = f.square(f.reshape(out[PLIES], (0, 1)) - t.plies) * t.weight
        total = f.add_n(*(loss_factors(self._config)[name] * f.mean(rows) for name, rows in by_row.items()))
        counts = t.unweigh > 0
        is_right = f.argmax(legal, axis=1, keepdims=True) == f.argmax(t.policy, axis=1, keepdims=True)
        figures = {
            "loss": total,
            **{name: f.mean(rows * t.unweigh) for name, rows in by_row.items()},
            "policy_acc": f.mean(is_right * counts),
            POLICY_SHARE: f.mean(counts),
            VALUE_SHARE: f.mean(t.value_weight > 0),
            RESULT_SHARE: f.mean(t.weight > 0),
        }
        self.names = list(figures)
        return total, f.concat(*map(f.stop_gradient, figures.values()), dim=0)
