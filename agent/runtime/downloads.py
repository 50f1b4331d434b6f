"""From tensors to NumPy arrays, by copies that overlap the device's other work."""

from collections.abc import Callable
from functools import cache
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

# Page-locked memory is fast to copy to, but never goes back to the system. A caller who keeps arrays gets plain ones.
_MOST_LOCKED = 64
_locked: WeakValueDictionary[int, np.ndarray] = WeakValueDictionary()


def download(*tensors: Tensor) -> Callable[[], list[np.ndarray]]:
    """Starts the copies, and returns a function that waits for them. A tensor on the host is not copied."""
    if not tensors[0].is_cuda or len(_locked) > _MOST_LOCKED:
        return cache(lambda: [tensor.cpu().numpy() for tensor in tensors])
    arrays = [tensor.to("cpu", non_blocking=True).numpy() for tensor in tensors]
    _locked.update((id(array), array) for array in arrays)
    arrival = torch.cuda.current_stream(tensors[0].device).record_event()

    def arrived() -> list[np.ndarray]:
        arrival.synchronize()
        return arrays

    return arrived


def download_interleaved(field: Tensor, *, as_bytes: bool) -> Callable[[], np.ndarray]:
    """A new H×W×C array of a C×H×W field. A GPU interleaves before the copy, and on the CPU NumPy is the faster."""
    if field.is_cpu:
        return lambda: np.stack(list(to_bytes(field.numpy()) if as_bytes else field.numpy()), -1)
    values, dtype = ((field * 255).add_(0.5), torch.uint8) if as_bytes else (field, field.dtype)
    arrays = download(values.permute(1, 2, 0).to(dtype, memory_format=torch.contiguous_format, copy=True))
    return lambda: arrays()[0]


def to_bytes(pictures: np.ndarray) -> np.ndarray:
    """Values from 0 to 1 as uint8."""
    return np.add(pictures * 255, 0.5, out=np.empty(pictures.shape, np.uint8), casting="unsafe")
