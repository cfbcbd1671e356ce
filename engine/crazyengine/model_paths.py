"""The ways to name a model. This module imports little, since the engine needs it before `uciok`."""

from pathlib import Path

from crazyengine.errors import InputError

MODEL_FILE = "model.onnx"
INT8_FILE = "model-int8.onnx"

BUNDLED = Path(__file__).with_name("bundled")
BUNDLED_VARIANT = "crazyhouse"


def model_file(path: Path) -> Path:
    """The file that a model's name stands for. Raises InputError if there is none.

    A name is a file, the folder of the run that made the model, or `bundled`. That word means the network that comes
    with the package, unless the working directory has something of the same name.
    """
    if path.parts[:1] == (BUNDLED.name,) and not Path(BUNDLED.name).exists():
        path = BUNDLED.parent / path
    file = path / MODEL_FILE if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"{file} does not exist.")
    return file
