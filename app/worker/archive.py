"""A past frame's fields in about a sixth of their memory. Integers are exact, and floats are rounded finely."""

import math
from collections.abc import Iterator, Mapping
from compression import zstd
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ownflow.agent import CATALOGUE

if TYPE_CHECKING:
    from ownflow.agent import Fields

_FLOW_BITS = 13  # A float's error is at most its field's largest value over 2 to this power.
_OTHER_BITS = 11


@dataclass(frozen=True)
class Compressed:
    data: bytes
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    step: float | None = None  # The value of one 16-bit code, if the array was rounded to such codes.

    @classmethod
    def of(cls, array: np.ndarray, bits: int = _OTHER_BITS) -> Compressed:
        peak = float(max(array.max(), -array.min())) if array.dtype.kind == "f" else math.nan
        if not math.isfinite(peak):
            return cls(zstd.compress(np.ascontiguousarray(array), 1), array.shape, array.dtype)
        step = 2.0 ** (max(math.frexp(peak)[1], -100) - bits)
        codes = np.rint(array * (1 / step)).astype(np.int16, order="C")
        codes[1:] -= codes[:-1].copy()  # Rows are much like the ones above them, so most high bytes become 0.
        codes += 128
        planes = codes.view(np.uint16).astype(np.uint8), (codes >> 8).astype(np.uint8)
        return cls(zstd.compress(np.stack(planes), 1), array.shape, array.dtype, step)

    def array(self) -> np.ndarray:
        data = zstd.decompress(self.data)
        if self.step is None:
            return np.frombuffer(data, self.dtype).reshape(self.shape)
        low, high = np.frombuffer(data, np.uint8).reshape(2, *self.shape).astype(np.int16)
        codes = np.cumsum((high << 8 | low) - 128, axis=0, dtype=np.int16)
        return codes.astype(self.dtype) * self.step


class ArchivedFields(Mapping[str, np.ndarray]):
    def __init__(self, fields: Fields) -> None:
        self.objects, self.tracks = fields.objects, fields.objects
        self._frame = frame = fields["frame"]
        self._kept: dict[str, Compressed] = {}
        for name, spec in CATALOGUE.items():
            if name != "frame":
                array = fields[name] - frame if _like_frame(name) else fields[name]
                self._kept[name] = Compressed.of(array, _FLOW_BITS if spec.kind == "flow" else _OTHER_BITS)

    @property
    def nbytes(self) -> int:
        """Without the frame, which its moment holds too."""
        return sum(len(each.data) for each in self._kept.values())

    def __getitem__(self, name: str) -> np.ndarray:
        if name == "frame":
            return self._frame
        array = self._kept[name].array()
        return array + self._frame if _like_frame(name) else array

    def __iter__(self) -> Iterator[str]:
        return iter(CATALOGUE)

    def __len__(self) -> int:
        return len(CATALOGUE)


def _like_frame(name: str) -> bool:
    """Such a field is kept as its difference from the frame, modulo 256."""
    spec = CATALOGUE[name]
    return (spec.stride, spec.channels, spec.dtype) == (1, 3, "uint8")
