"""A network without an opinion."""

from collections.abc import Mapping, Sequence

import numpy as np

from crazyengine.interfaces import POLICY, VALUE, Layout
from crazyengine.jit import Array


class ConstantEvaluator:
    """An evaluator that finds every position level and every move alike. It serves compiling, benchmarks and tests."""

    outputs = (VALUE, POLICY)

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.metadata: dict[str, str] = {}
        self.policy = layout.policy()
        self._logits = np.zeros((0, self.policy.size), np.float32)

    def __call__(self, planes: Array, outputs: Sequence[str] | None = None, /) -> Mapping[str, Array]:
        rows = len(planes)
        if len(self._logits) < rows:
            self._logits = np.zeros((rows, self.policy.size), np.float32)
        return {VALUE: np.zeros((rows, 1), np.float32), POLICY: self._logits[:rows]}
