"""Finding the device to compute on. PyTorch is imported only if there may be a GPU."""

import importlib.util
import re
import sys
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from crazyengine.errors import InputError, missing_extra
from DeepCrazyhouse.progress import log

CPU = "cpu"
_GPU_DRIVER_FILES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # NVIDIA, AMD, either under Windows' Linux


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|(gpu|cuda)(:[0-9]{1,3})?", name.lower()):
        raise InputError(f"A device is auto, cpu, cuda, cuda:N or mps, not {name!r}.")
    return name.lower()


DeviceName = Annotated[str, AfterValidator(_checked_name)]


def import_torch() -> Any:
    try:
        import torch
    except (ImportError, OSError) as error:
        raise missing_extra("PyTorch", "pytorch", error) from error
    return torch


def _has_usable_gpu() -> bool:
    has_driver = any(Path(file).exists() for file in _GPU_DRIVER_FILES)
    if importlib.util.find_spec("torch") is None:
        if has_driver:
            log.info("There seems to be a GPU. To use it: pip install '.[pytorch]' in the project's folder.")
        return False
    return (has_driver or sys.platform == "win32") and bool(import_torch().cuda.is_available())


def find_device(name: str, index: int = 0) -> str:
    """`cpu`, `mps` or `cuda:N`. `index` chooses among GPUs unless the name does. Raises InputError if it is absent."""
    kind, _, number = _checked_name(name).partition(":")
    if kind == CPU or (kind == "auto" and not _has_usable_gpu()):
        return CPU
    torch, index = import_torch(), int(number or index)
    if kind == "mps":
        present = int(torch.backends.mps.is_available())
    else:
        kind, present = "cuda", torch.cuda.device_count()
    if index >= present:
        raise InputError(
            f"There is no device {kind}:{index}: PyTorch {torch.__version__} finds {present or 'none'} of that kind. "
            "Check the driver and PyTorch's build, or give --device cpu."
        )
    return kind if kind == "mps" else f"cuda:{index}"
