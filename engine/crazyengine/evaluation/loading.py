"""Opening a model of either kind."""

import functools
from pathlib import Path

from crazyengine.inference import Network
from crazyengine.interfaces import Evaluator
from crazyengine.model_paths import bundled_network


def open_network(model: Path | bytes, threads: int = 0, gpu: bool = False) -> Evaluator:
    """Load a model of ours in its fastest form. `threads` and `gpu` are for ONNX Runtime."""
    network = Network(model, threads, gpu)
    return network.layout.kind.fastest_form(network)


@functools.cache
def open_bundled(name: str) -> Evaluator:
    """Return a bundled network, which all callers share. Raises InputError if there is none of that name."""
    return open_network(bundled_network(name), threads=1)
