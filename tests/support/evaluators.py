import numpy as np

from crazyengine.convolutional.constant import ConstantEvaluator
from crazyengine.kinds import find_layout
from crazyengine.sparse.forward import SCALES_OF_TABLE, TrunkSizes
from DeepCrazyhouse.kinds.sparse.shared_trunk import SHARED_TRUNK
from DeepCrazyhouse.kinds.sparse.trunk_weights import random_arrays
from DeepCrazyhouse.kinds.table import Architecture, build_network
from DeepCrazyhouse.nets import models


class Material(ConstantEvaluator):
    """Values a position by its material, and records the size of each batch."""

    def __init__(self, variant="chess"):
        super().__init__(find_layout(None, variant))
        self.batches = []

    def __call__(self, planes, outputs):
        self.batches.append(len(planes))
        lead = planes[:, :12].sum(axis=(2, 3)) @ np.array([1, 3, 3, 5, 9, 0, -1, -3, -3, -5, -9, 0])
        return {**super().__call__(planes, outputs), "value_out": np.tanh(lead / 8, dtype=np.float32)[:, None]}


def lively_model(variant="crazyhouse", width=64, first_release=False, features=None):
    """A new network says almost the same of every position, which would hide a mistake. This one has larger weights."""
    layout = find_layout("sparse", variant)
    model = build_network(Architecture(model_type="sparse", width=width, features=features), layout)
    if first_release:
        metadata = models.metadata(model)
        del metadata["features"]
        model = SHARED_TRUNK.graph(random_arrays(layout, TrunkSizes(width, 0, 32, 1), seed=0), layout)
        models.set_metadata(model, **metadata)
        models.set_required_metadata(model, layout)
    arrays = models.arrays(model)
    rng = np.random.default_rng(0)
    weights = {name: arrays[name] * 4 for name in SCALES_OF_TABLE}
    if not first_release:
        weights["value.output.weight"] = arrays["value.output.weight"] * 5  # The softmax and the pace damp the value.
    biases = [name for name in models.learned_names(model) if name.endswith(".bias")]
    weights |= {name: rng.normal(0, 0.2, arrays[name].shape).astype(np.float32) for name in biases}
    return models.with_weights(model, weights)
