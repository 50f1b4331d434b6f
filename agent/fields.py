"""One frame's results, turned into NumPy arrays only when someone asks."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .catalogue import CATALOGUE, RECIPES
from .frames import Region, region_slices
from .inference.moment import Moment
from .inference.observer import Observation
from .inference.outputs import Outputs
from .models.readout import label_odds
from .runtime.devices import exclusive
from .runtime.downloads import download_interleaved
from .teaching.outlines import list_objects, outline


class Fields(Mapping[str, np.ndarray]):
    """A read-only mapping from each name in the catalogue to its array. Later steps leave it as it is."""

    def __init__(
        self,
        frame: np.ndarray,
        observation: Observation,
        rows: Tensor,
        labels: list[str | None],
        ignored: tuple[Region, ...],
    ) -> None:
        self._state, self._digest = observation.state, observation.digest
        self.outputs = Outputs(observation.state)
        self._rows, self._labels, self._ignored = rows, labels, ignored
        self._arrays = {"frame": frame.view()}
        self._arrays["frame"].flags.writeable = False
        self._coming: dict[str, Callable[[], np.ndarray]] = {}
        self._downloaded: set[str] = set()

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._arrays:
            if name not in CATALOGUE:
                raise KeyError(f"no field is called {name!r}; there are {', '.join(CATALOGUE)}")
            self._arrays[name] = self._compute(name)
        return self._arrays[name]

    def __contains__(self, name: object) -> bool:
        return name in CATALOGUE

    def __iter__(self) -> Iterator[str]:
        return iter(CATALOGUE)

    def __len__(self) -> int:
        return len(CATALOGUE)

    def __repr__(self) -> str:
        return f"Fields({', '.join(self)})"

    @cached_property
    def objects(self) -> list[dict[str, Any]]:
        """Each taught thing in view: label, index, box, centre, velocity and area, in pixels."""
        return list_objects(self["labels"], self["flow"], self._labels) if len(self._rows) else []

    @property
    def summary(self) -> dict[str, float]:
        return self._digest.summary

    @cached_property
    def moment(self) -> Moment:
        digest, size, (height, width) = self._digest, self["frame"].shape[:2], self._state.motion.flow.shape[-2:]
        return Moment(size, (height, width), digest.thumbnail, digest.maps, self.summary["camera_speed"], self._ignored)

    def outlines(self) -> Tensor:
        """The recipe of `labels`."""
        picture, things = self._state.motion.pictures.now, self._state.things
        if not len(self._rows):
            return torch.zeros((1, 1, *picture.shape[-2:]), dtype=torch.uint8)
        odds = label_odds(self._rows, things.features, things.meaning.roles)
        return outline(odds, picture, things.thumbnail)[None, None]

    def anticipate(self, last: "Fields") -> None:
        """On a GPU, starts to download the fields that were read of the `last` frame."""
        if self._rows.is_cuda:
            self._coming = {name: self._download(name, RECIPES[name](self)) for name in last._downloaded.copy()}

    def _download(self, name: str, field: Tensor) -> Callable[[], np.ndarray]:
        spec = CATALOGUE[name]
        shape = spec.shape(*self["frame"].shape[:2])
        field = field[0, :, : shape[0], : shape[1]].detach()
        arrived = download_interleaved(field, as_bytes=spec.kind == "image")
        return arrived if spec.channels else lambda: arrived().squeeze(2)

    def _make(self, name: str) -> np.ndarray:
        """A new array, which nothing else refers to."""
        if (coming := self._coming.pop(name, None)) is None:
            if not isinstance(field := RECIPES[name](self), Tensor):
                return np.array(field, CATALOGUE[name].dtype)
            coming = self._download(name, field)
        self._downloaded.add(name)
        return coming().astype(CATALOGUE[name].dtype, copy=False)

    def _compute(self, name: str) -> np.ndarray:
        spec, frame = CATALOGUE[name], self["frame"]
        with exclusive(self._rows.device):
            array, shape = self._make(name), spec.shape(*frame.shape[:2])
        if array.shape != shape:
            raise ValueError(f"the field {name!r} is declared with shape {shape} here, but came with {array.shape}")
        if spec.kind not in ("features", "parts"):
            for region in region_slices(self._ignored, *shape[:2]):
                array[region] = frame[:: spec.stride, :: spec.stride][region] if spec.kind == "image" else 0
        array.flags.writeable = False
        return array
