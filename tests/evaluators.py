import numpy as np

from crazyengine.encoding.layouts import find_layout
from crazyengine.search.forest import ConstantEvaluator


class Material(ConstantEvaluator):
    """Values a position by its material, and records the size of each batch."""

    def __init__(self, variant="chess"):
        super().__init__(find_layout(None, variant))
        self.batches = []

    def __call__(self, planes, outputs):
        self.batches.append(len(planes))
        lead = planes[:, :12].sum(axis=(2, 3)) @ np.array([1, 3, 3, 5, 9, 0, -1, -3, -3, -5, -9, 0])
        return {**super().__call__(planes, outputs), "value_out": np.tanh(lead / 8, dtype=np.float32)[:, None]}
