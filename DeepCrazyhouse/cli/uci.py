"""The `deepcrazyhouse-uci` command: the engine, extended so that it can also load other tools' models."""

from pathlib import Path

from crazyengine.uci import main as engine


def _import_model(path: Path, layout: str | None) -> bytes:
    """Return as our ONNX a model that the engine cannot load by itself."""
    from DeepCrazyhouse.nets.model_files import read_model

    return bytes(read_model(path, layout=layout).SerializeToString())


def main() -> None:
    engine.main(_import_model)
