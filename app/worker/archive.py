"""A past frame's fields in about a fifth of their memory. Integers are exact, and floats are rounded finely."""

import math
from collections.abc import Iterator, Mapping
from compression import zstd
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from ownflow.agent import CATALOGUE, region_slices
from ownflow.agent.catalogue import HORIZONS, prediction_name

if TYPE_CHECKING:
    from ownflow.agent import Fields

_FINE_BITS = 13  # A float's error is at most its field's largest value over 2 to this power.
_COARSE_BITS = 11
_LEVEL = -1  # Of zstd: no entropy coding, which takes most of its time.
_FAR = {prediction_name(horizon): horizon for horizon in range(2, HORIZONS + 1)}  # Together they cost half a step.


@dataclass(frozen=True)
class Compressed:
    data: bytes
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    step: float | None = None  # The value of one 16-bit code, if the array was rounded to such codes.

    @classmethod
    def of(cls, array: np.ndarray, bits: int) -> Compressed:
        rows = np.ascontiguousarray(array).reshape(len(array), -1)
        peak = max(float(rows.max()), -float(rows.min())) if array.dtype.kind == "f" else math.nan
        if not math.isfinite(peak):
            return cls(zstd.compress(rows, _LEVEL), array.shape, array.dtype)
        step = 2.0 ** (max(math.frexp(peak)[1], -100) - bits)
        codes = cv2.addWeighted(rows, 1 / step, rows, 0, 0, dtype=cv2.CV_16S)
        return cls(zstd.compress(codes, _LEVEL), array.shape, array.dtype, step)

    def array(self) -> np.ndarray:
        data = zstd.decompress(self.data)
        if self.step is None:
            return np.frombuffer(data, self.dtype).reshape(self.shape)
        return np.frombuffer(data, np.int16).reshape(self.shape).astype(self.dtype) * self.step


class ArchivedFields(Mapping[str, np.ndarray]):
    """The far forecasts are painted again when they are asked for."""

    def __init__(self, fields: Fields) -> None:
        from ownflow.agent.inference.forecasts import makings

        self.objects, self.tracks = fields.objects, fields.tracks
        self._frame, self._ignored = fields["frame"], fields.moment.ignored
        self._makings = {name: self._pack(x, _FINE_BITS) for name, x in makings(fields.outputs.state).items()}
        self._kept = {
            name: self._pack(fields[name], _FINE_BITS if spec.kind == "flow" else _COARSE_BITS)
            for name, spec in CATALOGUE.items()
            if name != "frame" and name not in _FAR
        }

    @property
    def nbytes(self) -> int:
        """Without the frame, which its moment holds too."""
        return sum(len(each.data) for each in (*self._kept.values(), *self._makings.values()))

    def __getitem__(self, name: str) -> np.ndarray:
        if name in _FAR:
            return self._forecast(_FAR[name])
        return self._frame if name == "frame" else self._unpack(self._kept[name])

    def __iter__(self) -> Iterator[str]:
        return iter(CATALOGUE)

    def __len__(self) -> int:
        return len(CATALOGUE)

    def _forecast(self, horizon: int) -> np.ndarray:
        from ownflow.agent.inference.forecasts import repaint

        height, width = self._frame.shape[:2]
        parts = {name: self._unpack(each) for name, each in self._makings.items()}
        forecast = repaint(parts, horizon)[:height, :width]
        for region in region_slices(self._ignored, height, width):
            forecast[region] = self._frame[region]
        return forecast

    def _pack(self, array: np.ndarray, bits: int) -> Compressed:
        return Compressed.of(self._against_frame(array), bits)

    def _unpack(self, kept: Compressed) -> np.ndarray:
        return self._against_frame(kept.array())

    def _against_frame(self, array: np.ndarray) -> np.ndarray:
        """A picture is kept as the frame less itself, modulo 256. Doing that twice gives it back."""
        height, width = self._frame.shape[:2]
        if array.dtype != np.uint8 or array[:height, :width].shape != self._frame.shape:
            return array
        difference = array.copy()
        np.subtract(self._frame, array[:height, :width], out=difference[:height, :width])
        return difference
