"""One frame's results, turned into NumPy arrays only when someone asks."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from torch import Tensor

from .catalogue import BUILT_IN, CATALOGUE, RECIPES
from .frames import region_slices
from .inference.interaction import paint
from .inference.moment import Moment
from .inference.observer import Observation
from .inference.outputs import Outputs
from .runtime.devices import exclusive
from .runtime.downloads import download_interleaved
from .teaching.lessons import Named
from .teaching.listing import list_tracks
from .tracking.contacts import Handling
from .usual import Verdict


class Fields(Mapping[str, np.ndarray]):
    """A read-only mapping from each name in the catalogue to its array. Later steps leave it as it is."""

    named: Named
    verdict: Verdict
    handling: Handling

    def __init__(self, frame: np.ndarray, observation: Observation, moment: Moment) -> None:
        """It has the networks' fields. `knowing` adds the others."""
        self._digest, self._device = observation.digest, observation.state.motion.flow.device
        self.outputs, self.moment = Outputs(observation.state), moment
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

    def knowing(self, named: Named, verdict: Verdict, handling: Handling) -> Self:
        """The same frame, with these things."""
        fields = copy(self)
        fields.named, fields.verdict, fields.handling = named, verdict, handling
        fields._arrays = {name: self._arrays[name] for name in ("frame", "flow")}
        vars(fields).pop("tracks", None)
        return fields

    @cached_property
    def tracks(self) -> list[dict[str, Any]]:
        """Every followed thing in view, named or not, in pixels."""
        return list_tracks(self.named, self)

    @property
    def objects(self) -> list[dict[str, Any]]:
        """The tracks that have a label, largest first, each with that label's `index`."""
        names = self.named.names
        found = [track | {"index": names[track["id"]]} for track in self.tracks if track["label"]] if names else []
        return sorted(found, key=lambda track: -track["area"])

    @property
    def changes(self) -> list[dict[str, Any]]:
        """Each thing that lies where nothing was, or is gone from where it lay."""
        return [
            {"kind": c.kind, "key": c.key, "box": list(c.box), "track": c.track, "seconds": c.seconds}
            for c in self.named.tracking.changes
        ]

    @property
    def contacts(self) -> list[dict[str, Any]]:
        """Each thing that another acts on: `other` pushes, carries or sets down `track`, which lies in `box`."""
        return [contact._asdict() | {"box": list(contact.box)} for contact in self.handling.contacts]

    @property
    def oddities(self) -> list[dict[str, Any]]:
        """Each thing that moves or looks as nothing here has before: box, score, reason and signature."""
        return list(self.verdict.oddities)

    @property
    def summary(self) -> dict[str, float]:
        return self._digest.summary

    def surprise(self) -> np.ndarray:
        """The recipe of that field."""
        rows, columns = CATALOGUE["surprise"].shape(*self.moment.size)
        return self.verdict.field(self._digest.surprise[:rows, :columns])

    def interaction(self) -> np.ndarray:
        """The recipe of that field."""
        if not self.handling.imprints:
            return np.zeros(CATALOGUE["interaction"].shape(*self.moment.size), np.float32)
        return paint(self.handling.imprints, self["parts"])

    def anticipate(self, last: "Fields") -> None:
        """On a GPU, starts to download the fields that were read of the `last` frame."""
        if self._device.type == "cuda":
            self._coming = {
                name: self._download(name, RECIPES[name](self)) for name in last._downloaded.copy() & BUILT_IN
            }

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
        with exclusive(self._device):
            array, shape = self._make(name), spec.shape(*frame.shape[:2])
        if array.shape != shape:
            raise ValueError(f"the field {name!r} is declared with shape {shape} here, but came with {array.shape}")
        if spec.kind not in ("features", "parts"):
            for region in region_slices(self.moment.ignored, *shape[:2]):
                array[region] = frame[:: spec.stride, :: spec.stride][region] if spec.kind == "image" else 0
        array.flags.writeable = False
        return array
