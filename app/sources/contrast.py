"""Pictures of more than ten bits, whose values may fill a sliver of their range, as a thermal camera's do."""

from collections.abc import Callable, Iterable
from itertools import chain

import cv2
import numpy as np
from av import VideoFrame

SAMPLES = 32  # Pictures of a recording, evenly spread, that set its range.


class Contrast:
    """One range for a whole source, so that nothing flickers. It spans the first picture and those of `sample`."""

    def __init__(self, sample: Callable[[], Iterable[VideoFrame]] = tuple) -> None:
        self._sample = sample
        self._range: tuple[float, float] | None = None

    def fit(self, first: VideoFrame) -> None:
        """Only the first deep picture counts."""
        if self._range is None and is_deep(first):
            spans = [span for frame in chain([first], self._sample()) if is_deep(frame) and (span := _span(frame))]
            low, high = float(np.min(spans or 0)), float(np.max(spans or 1))
            ordinary = low >= 0 and high <= 1 and high - low > 0.5  # Shown as a player shows it.
            self._range = (0, 1) if ordinary or high == low else (low, high)

    def to_rgb(self, frame: VideoFrame) -> np.ndarray:
        assert self._range
        (low, high), (values, alpha) = self._range, _values(frame)
        shares = np.nan_to_num((values - low) / (high - low)).clip(0, 1) * alpha
        return np.broadcast_to(np.rint(255 * shares), (frame.height, frame.width, 3)).astype(np.uint8, order="C")


def is_deep(frame: VideoFrame) -> bool:
    """Deep YUV is left out: it is graded video, whose range means something."""
    form = frame.format
    return form.components[0].bits > 10 and (form.is_rgb or len(form.components) < 3)


def has_alpha(frame: VideoFrame) -> bool:
    return frame.format.has_palette or any(component.is_alpha for component in frame.format.components)


def _values(frame: VideoFrame) -> tuple[np.ndarray, np.ndarray | float]:
    """H×W×1 or H×W×3, and the opacity, with 0 to 1 as the format's full range."""
    floats, alpha = frame.format.name.endswith(("f16le", "f16be", "f32le", "f32be")), has_alpha(frame)
    forms = ("grayf32le", "gbrpf32le", "gbrapf32le") if floats else ("gray16le", "rgb48le", "rgba64le")
    array = np.atleast_3d(frame.to_ndarray(format=forms[2 if alpha else frame.format.is_rgb]))
    values = array if floats else array / np.float32(65535)
    return (values[..., :3], values[..., 3:].clip(0, 1)) if alpha else (values, 1.0)


def _span(frame: VideoFrame) -> tuple[float, float] | None:
    """After a median filter, so that dead and stuck pixels do not set it."""
    values, alpha = _values(frame)
    seen = np.isfinite(values) & (np.asarray(alpha) > 0)
    if not seen.any():
        return None
    smooth = cv2.medianBlur(np.where(seen, values, values[seen][0]), 3)
    return float(smooth.min()), float(smooth.max())
