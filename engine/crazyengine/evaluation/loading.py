"""Opening a model of either kind."""

from pathlib import Path

from crazyengine.encoding.sparse.layout import SparseLayout
from crazyengine.evaluation.sparse_network import SparseNetwork
from crazyengine.inference import Network


def fastest_form(network: Network) -> Network | SparseNetwork:
    """ONNX Runtime can run a sparse network too, but the kernels are far faster, and only they serve the search."""
    if not isinstance(network.layout, SparseLayout):
        return network
    import onnx  # This takes a while, and a convolutional network does without it.

    tensors = onnx.load_model_from_string(network.content).graph.initializer
    arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}
    return SparseNetwork(network.layout, arrays, metadata=network.metadata, name=network.name)


def open_network(model: Path | bytes, threads: int = 0, gpu: bool = False) -> Network | SparseNetwork:
    """Load a model of ours in its fastest form. `threads` and `gpu` are for ONNX Runtime."""
    return fastest_form(Network(model, threads, gpu))
