"""The loss, as a Gluon block."""

from typing import Any

from crazyengine.inference import PLIES, POLICY, VALUE, WDL
from DeepCrazyhouse.nets.sparse_policy import PAIRS
from DeepCrazyhouse.training.backends.mxnet_setup import import_mxnet
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.targets import Targets, loss_factors

mx = import_mxnet()


class Loss(mx.gluon.HybridBlock):  # type: ignore[misc,name-defined]
    """Gives the loss, and the figures in `names` for the log.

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

        def mean(values: Any) -> Any:
            return f.mean(f.sum(values, axis=1))

        logits = pick(out[POLICY], t.moves) + t.padding
        legal = f.log_softmax(logits + pick(out[PAIRS], arrays[-1]) if PAIRS in out else logits)
        scored = legal if self._config.mask_illegal_moves else pick(f.log_softmax(out[POLICY]), t.moves)
        losses = {
            "policy_loss": -mean(scored * t.policy),
            "value_loss": mean(f.square(f.reshape(out[VALUE], (0, 1)) - t.value) * t.weight),
        }
        if WDL in out:
            losses["wdl_loss"] = -mean(f.log_softmax(out[WDL]) * t.wdl)
        if PLIES in out:
            losses["plys_to_end_loss"] = mean(f.square(f.reshape(out[PLIES], (0, 1)) - t.plies) * t.weight)
        total = f.add_n(*(loss_factors(self._config)[name] * loss for name, loss in losses.items()))
        figures = {"loss": total, **losses, "policy_acc": f.mean(f.argmax(legal, axis=1) == f.argmax(t.policy, axis=1))}
        self.names = list(figures)
        return total, f.concat(*map(f.stop_gradient, figures.values()), dim=0)
