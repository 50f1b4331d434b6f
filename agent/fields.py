"""One frame's results, turned into NumPy arrays only when someone asks."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .catalogue import CATALOGUE, GROUP_STRIDES, HORIZONS, STRIDE, prediction_name
from .inference.frames import Region, region_slices
from .inference.moment import Moment
from .inference.observer import Observation
from .models.predictor import render_ahead
from .models.readout import label_odds
from .ops import resize, unit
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
        self._rows, self._labels, self._ignored = rows, labels, ignored
        self._arrays = {"frame": frame.view()}
        self._arrays["frame"].flags.writeable = False
        self._coming: dict[str, Callable[[], np.ndarray]] = {}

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
        return Moment(size, (height, width), digest.thumbnail, digest.maps, self.summary["camera_speed"])

    def anticipate(self, last: "Fields") -> None:
        """On a GPU, starts to download the fields that were read of the `last` frame."""
        if self._rows.is_cuda:
            self._coming = {name: self._request(name) for name in last._arrays.keys() - {"frame"}}

    def _request(self, name: str) -> Callable[[], np.ndarray]:
        spec = CATALOGUE[name]
        height, width = spec.shape(*self._arrays["frame"].shape[:2])[:2]
        return download_interleaved(_RECIPES[name](self)[0, :, :height, :width], as_bytes=spec.kind == "image")

    def _compute(self, name: str) -> np.ndarray:
        spec, frame = CATALOGUE[name], self._arrays["frame"]
        shape = spec.shape(*frame.shape[:2])
        array = (self._coming.pop(name, None) or self._request(name))().reshape(shape)
        if spec.kind not in ("features", "parts"):
            for region in region_slices(self._ignored, *shape[:2]):
                array[region] = frame[region] if spec.kind == "image" else 0
        array.flags.writeable = False
        return array

    def _on_stride(self, field: Tensor) -> Tensor:
        """From the appearance grid to the published one."""
        height, width = self._state.motion.flow.shape[-2:]
        return resize(field, (height // STRIDE, width // STRIDE))

    def _features(self) -> Tensor:
        own = self._state.things.features
        features = self._on_stride(own)
        return own if features is own else unit(features)

    def _meaning(self, name: str) -> Tensor:
        return self._on_stride(getattr(self._state.things.meaning, name)).clamp(0, 1)

    def _interaction(self) -> Tensor:
        with_background = F.pad(self._state.things.interaction, (0, 0, 0, 0, 1, 0, 1, 0))
        return self._on_stride(with_background.flatten(0, 1)[None]).clamp(0, 1)

    def _prediction(self, horizon: int) -> Tensor:
        motion, prediction = self._state.motion, self._state.prediction
        if horizon == 1:
            return prediction.forecast
        return render_ahead(motion.pictures, prediction.plan, motion.camera, horizon).clamp(0, 1)

    def _group(self, index: int) -> Tensor:
        return self._state.motion.encoding.groups[index]

    def _group_flow(self, index: int) -> Tensor:
        return self._state.motion.flows[index] * GROUP_STRIDES[index]

    def _outlines(self) -> Tensor:
        picture = self._state.motion.pictures.now
        if not len(self._rows):
            return torch.zeros((1, 1, *picture.shape[-2:]), dtype=torch.uint8)
        things = self._state.things
        return outline(label_odds(self._rows, things.features, things.meaning.roles), picture, things.thumbnail)[
            None, None
        ]


_RECIPES: dict[str, Callable[[Fields], Tensor]] = {
    "flow": lambda fields: fields._state.temporal.flow,
    "surprise": lambda fields: fields._state.temporal.surprise,
    "features": Fields._features,
    "interaction": Fields._interaction,
    "labels": Fields._outlines,
    **{name: partial(Fields._meaning, name=name) for name in ("parts", "affordance", "roles")},
    **{prediction_name(k): partial(Fields._prediction, horizon=k) for k in range(1, HORIZONS + 1)},
    **{f"features.{k + 1}": partial(Fields._group, index=k) for k in range(len(GROUP_STRIDES))},
    **{f"flow.{k + 1}": partial(Fields._group_flow, index=k) for k in range(len(GROUP_STRIDES))},
}
