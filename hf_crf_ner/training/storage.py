"""Room for a frozen encoder's states: on its device, in memory, or mapped from a file."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import torch
from torch import Tensor

from ..core.errors import NerError
from .progress import Progress

# The rest is for the encoder, the word features and the optimiser.
_SHARE_OF_MEMORY = 0.5


def free_memory() -> int:
    """Bytes for this process, which may be in a container and share it with others of its team."""
    free = int(psutil.virtual_memory().available)
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            used = psutil.Process().memory_info().rss
            free = min(free, int(Path("/sys/fs/cgroup", limit).read_text()) - used)
    return free // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def allocate(shape: tuple[int, ...], device: torch.device, progress: Progress) -> Tensor:
    """An uninitialised float32 tensor, as near to `device` as it fits."""
    size = 4 * int(np.prod(shape))
    if device.type == "cuda" and size < _SHARE_OF_MEMORY * torch.cuda.mem_get_info(device)[0]:
        return torch.empty(shape, device=device)
    if size <= max(_SHARE_OF_MEMORY * free_memory(), 0):
        return torch.empty(shape)
    folder, amount = tempfile.gettempdir(), f"{size / 1e9:.1f} GB of encoder states"
    progress.say(f"Keeping {amount} in a temporary file in {folder}, to spare memory.")
    try:
        with tempfile.TemporaryFile() as file:
            if hasattr(os, "posix_fallocate"):  # Or a full disk would be a crash, much later.
                os.posix_fallocate(file.fileno(), 0, size)
            return torch.from_numpy(np.memmap(file, np.float32, "r+", shape=shape))
    except OSError as error:
        raise NerError(
            f"Cannot keep {amount} in {folder}: {error.strerror}. Set TMPDIR to a folder with room."
        ) from error
