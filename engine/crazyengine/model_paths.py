"""Finding and reading a model by its name. This module imports little, since the engine needs it before `uciok`."""

from pathlib import Path

from crazyengine.errors import InputError, unknown_name

MODEL_FILE = "model.onnx"
INT8_FILE = "model-int8.onnx"

BUNDLED = Path(__file__).with_name("bundled")
BUNDLED_VARIANT = "crazyhouse"  # The variant of the convolutional network there.
BUNDLED_PREFIX = "bundled:"
HUMAN = "human"  # The convolutional chess network that has learnt from people's games.

# In the order of their rows in `rules.table`, which takes too long to import before `uciok`.
VARIANT_NAMES = ("chess", "crazyhouse", "kingofthehill", "3check", "antichess", "atomic", "horde", "racingkings")
START_VARIANT = "chess"  # A chess GUI never names a variant.


def without_alias(variant: str) -> str:
    """Return a variant's name in lower case, and antichess for giveaway, which is what FICS and xboard call it."""
    return "antichess" if variant.lower() == "giveaway" else variant.lower()


def short_name(variant: str) -> str:
    """Return a variant's name without the rules that follow it if it comes from a file."""
    return variant.partition(" (")[0]


def bundled_network(name: str) -> Path:
    """The file of a variant's sparse network, or of HUMAN. Raises InputError for any other name."""
    names = (*VARIANT_NAMES, HUMAN)
    if without_alias(name) not in names:
        raise unknown_name("bundled network", name, names)
    packed = BUNDLED / f"{without_alias(name)}.onnx.zst"
    return packed if packed.exists() else packed.with_suffix("")


def model_file(path: Path) -> Path:
    """The file that a model's name stands for. Raises InputError if there is none.

    A name is a file, the folder of the run that made the model, `bundled` or `bundled:VARIANT`. The last two mean
    networks that come with the package, unless the working directory has something of the same name.
    """
    if path.parts[:1] == (BUNDLED.name,) and not Path(BUNDLED.name).exists():
        path = BUNDLED.parent / path
    elif str(path).startswith(BUNDLED_PREFIX) and not path.exists():
        path = bundled_network(str(path).removeprefix(BUNDLED_PREFIX))
    file = path / MODEL_FILE if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"{file} does not exist.")
    return file


def model_content(file: Path) -> bytes:
    """The ONNX model in a file. It is unpacked if zstd has packed it, as it has some bundled networks."""
    import zstandard

    content = file.read_bytes()
    if not content.startswith(zstandard.FRAME_HEADER):
        return content
    try:
        return zstandard.ZstdDecompressor().decompressobj().decompress(content)
    except zstandard.ZstdError as error:
        raise InputError(f"{file} cannot be unpacked: {error}") from error
