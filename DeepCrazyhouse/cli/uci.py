"""The `deepcrazyhouse-uci` command: the engine, which it also lets play other tools' models."""

from pathlib import Path

from crazyengine.uci import main as engine


def _translated(path: Path, layout: str | None) -> bytes:
    from DeepCrazyhouse.nets.model_files import read_model

    return bytes(read_model(path, layout=layout).SerializeToString())


def main() -> None:
    engine.main(_translated)
