"""PyTorch's global settings."""

import contextlib
from collections.abc import Iterator

import torch


@contextlib.contextmanager
def pytorch_set_up(device: str, threads: int) -> Iterator[None]:
    """Set PyTorch's threads, current GPU and cuDNN flags within the block. A full GPU raises MemoryError."""
    earlier_threads = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with (
            torch.cuda.device(device) if device.startswith("cuda") else contextlib.nullcontext(),
            # TensorFloat-32 is off, so that `predict` is exact enough to check an exported model against.
            torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False),
        ):
            yield
    except torch.cuda.OutOfMemoryError as error:
        raise MemoryError from error
    finally:
        torch.set_num_threads(earlier_threads)
