"""Opening a model of either kind."""

from pathlib import Path

from crazyengine.inference import Network
from crazyengine.interfaces import Evaluator


def open_network(model: Path | bytes, threads: int = 0, gpu: bool = False) -> Evaluator:
    """Load a model of ours in its fastest form. `threads` and `gpu` are for ONNX Runtime."""
    network = Network(model, threads, gpu)
    return network.layout.kind.fastest_form(network)
