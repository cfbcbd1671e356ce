"""The ways to name a model. It imports little, since the engine needs it before `uciok`."""

from pathlib import Path

from crazyengine.errors import InputError

MODEL_FILE, INT8_FILE = "model.onnx", "model-int8.onnx"
BUNDLED, BUNDLED_VARIANT = Path(__file__).with_name("bundled"), "crazyhouse"


def model_file(path: Path) -> Path:
    """A file, the folder of the run that made it, or `bundled` if the working directory has nothing of that name."""
    if path.parts[:1] == (BUNDLED.name,) and not Path(BUNDLED.name).exists():
        path = BUNDLED.parent / path
    file = path / MODEL_FILE if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"{file} does not exist.")
    return file
