"""Finding the device to compute on. PyTorch is slow to import, so it is imported only if there may be a GPU."""

import contextlib
import functools
import importlib.util
import os
import re
import sys
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from crazyengine.errors import InputError, missing_extra
from DeepCrazyhouse.progress import log

CPU = "cpu"

_DEVICE_NAME = re.compile(r"auto|cpu|mps|(gpu|cuda)(:[0-9]{1,3})?")
_GPU_DRIVER_FILES = (
    "/dev/nvidiactl",  # NVIDIA
    "/dev/kfd",  # AMD
    "/dev/dxg",  # any GPU under the Windows Subsystem for Linux
    os.path.expandvars("%SystemRoot%/System32/nvcuda.dll"),  # NVIDIA on Windows
)


def _normalize_name(name: str) -> str:
    if not _DEVICE_NAME.fullmatch(name.lower()):
        raise InputError(f"A device is auto, cpu, cuda, cuda:N or mps, not {name!r}.")
    return name.lower()


DeviceName = Annotated[str, AfterValidator(_normalize_name)]
"""The type of a setting that names a device. Only the spelling is checked, not whether the device exists."""


def import_torch() -> Any:
    """Return the `torch` module, or raise MissingLibraryError with advice on how to install it."""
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
    # On Windows, other GPUs than NVIDIA's have no driver file to look for, so only PyTorch can tell.
    if not has_driver and sys.platform != "win32":
        return False
    torch = import_torch()
    if has_driver and not torch.backends.cuda.is_built():
        _warn_once(
            f"There seems to be a GPU, but PyTorch {torch.__version__} is built for the CPU only. To use the GPU, "
            "uninstall torch and install the build that https://pytorch.org/get-started/locally names for it."
        )
    # Unlike `is_available`, this counts a GPU whose driver is too old, so that the user gets to hear of it.
    return bool(torch.cuda.device_count())


def find_device(name: str, index: int = 0) -> str:
    """Resolve a device's name to `cpu`, `mps` or `cuda:N`. Raises InputError if there is no such device.

    `index` chooses among several GPUs, unless the name has a number of its own.
    """
    kind, _, number = _normalize_name(name).partition(":")
    if kind == CPU or (kind == "auto" and not _has_usable_gpu()):
        return CPU
    if number:
        index = int(number)
    torch = import_torch()
    if kind == "mps":
        _check_exists("mps", index, available=int(torch.backends.mps.is_available()))
        return "mps"
    _check_exists("cuda", index, available=torch.cuda.device_count())
    device = f"cuda:{index}"
    fault = _fault_of(device)
    if fault and kind != "auto":
        raise InputError(f"{fault} Update the driver, install a build of PyTorch for this GPU, or give --device cpu.")
    if fault:
        _warn_once(f"{fault} The CPU is used instead.")
        return CPU
    return device


def _fault_of(device: str) -> str:
    """Try a GPU, and return why it fails or "". PyTorch also lists GPUs that it has no kernels or driver for."""
    torch = import_torch()
    try:
        torch.ones(1, device=device).item()
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        name = f"GPU {device}"
        with contextlib.suppress(RuntimeError):  # If CUDA could not start, this fails in the same way.
            name = torch.cuda.get_device_name(device)
        return f"PyTorch {torch.__version__} cannot use the {name} ({cause})."
    return ""


@functools.cache
def _warn_once(text: str) -> None:
    log.warning("%s", text)


def _check_exists(kind: str, index: int, available: int) -> None:
    if index >= available:
        version = import_torch().__version__
        raise InputError(
            f"There is no device {kind}:{index}: PyTorch {version} finds {available or 'none'} of that kind. "
            "Check the driver and PyTorch's build, or give --device cpu."
        )
