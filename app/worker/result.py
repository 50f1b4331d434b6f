"""One step's outcome. Each product of it is made at most once, by the first thread that asks."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ownflow.agent.catalogue import CATALOGUE

from ..errors import UserError
from . import products
from .encodings import ENCODERS, to_json
from .messages import Frame, Gauges

if TYPE_CHECKING:
    from ownflow.agent import Fields

    from .archive import ArchivedFields


@dataclass
class Result:
    seq: int
    captured_at: float
    dt: float
    fields: Fields | ArchivedFields
    gauges: Gauges
    version: int = 0
    _made: dict[str, np.ndarray] = field(default_factory=dict, init=False)

    @property
    def size(self) -> tuple[int, int]:
        height, width = self.fields["frame"].shape[:2]
        return width, height

    def frame(self, names: Iterable[str]) -> Frame:
        return Frame(self.seq, self.captured_at, self.dt, {name: self._product(name) for name in names}, self.version)

    def probe(self, x: float, y: float, names: Iterable[str]) -> dict[str, Any]:
        width, height = self.size
        if not (0 <= x < width and 0 <= y < height):
            raise UserError(f"the point must lie inside the {width}×{height} frame, got ({x:g}, {y:g})")
        values: dict[str, Any] = {"seq": self.seq, "captured_at": self.captured_at, "x": x, "y": y}
        for name in names:
            stride = CATALOGUE[name].stride
            values[name] = self.fields[name][int(y) // stride, int(x) // stride].tolist()
        return values

    def _product(self, name: str) -> np.ndarray:
        if name not in self._made:
            self._made[name] = self._make(name)
        return self._made[name]

    def _make(self, name: str) -> np.ndarray:
        if name in products.SUMMARIES:
            data = to_json(self.gauges if name == "gauges.json" else getattr(self.fields, name.removesuffix(".json")))
        else:
            spec, encoding = products.split(name)
            array = np.ascontiguousarray(self.fields[spec.name])
            if encoding is None:
                return array
            data = ENCODERS[encoding](spec, array)
        return np.frombuffer(data, np.uint8)
