"""Following every thing that moves by itself, and those that the user has pointed out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np

from .assignment import adopt, claim
from .boxes import Box, bounds, grown, whole
from .changes import Change
from .evidence import Evidence, Scene
from .grouping import join, recognise, split
from .layer import Layer, median

_PIXELS = 140_000  # Larger frames are shrunk by a whole factor.
_HIDDEN = 5.0  # Seconds for which a thing may be hidden and keep its id.
_REST = 60.0  # Seconds after which a thing at rest is background.


class Track(NamedTuple):
    """A thing in view, in the frame's pixels."""

    id: int
    box: Box  # With the parts that other things hide.
    centre: tuple[float, float]
    velocity: tuple[float, float]  # Since the last frame, without the camera's.
    area: int
    score: float
    moving: bool
    age: float  # Seconds.
    held: bool


@dataclass(frozen=True, eq=False)
class Tracking:
    """One frame's result, which later frames leave as it is."""

    instances: np.ndarray  # H×W int32.
    tracks: list[Track] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    camera_speed: float = 0.0

    def at(self, x: float, y: float) -> int:
        """The id at a point, or 0."""
        height, width = self.instances.shape
        return int(self.instances[min(max(int(y), 0), height - 1), min(max(int(x), 0), width - 1)])

    def under(self, mask: np.ndarray) -> int:
        """The id of the track that is mostly the same thing as a mask, or 0."""
        inside = self.instances[mask]
        shared = {track: np.count_nonzero(inside == track.id) for track in self.tracks}
        fits = {track.id: count / (track.area + len(inside) - count) for track, count in shared.items()}
        return max((id for id, fit in fits.items() if fit > 0.35), key=fits.__getitem__, default=0)


class Tracker:
    def __init__(self) -> None:
        self.next_id = 1
        self._scene: Scene | None = None
        self._shape: tuple[int, ...] = (0, 0)
        self._factor = 1
        self._ignored: list[tuple[slice, slice]] = []
        self._layers: list[Layer] = []

    def new_id(self) -> int:
        self.next_id += 1
        return self.next_id - 1

    def cut(self) -> None:
        """The next frame does not follow the last."""
        self._layers, self._scene = [], None

    def release(self, id: int) -> None:
        """A thing that was held is from now on followed like any other."""
        for layer in self._layers:
            layer.held &= layer.id != id

    def update(
        self,
        frame: np.ndarray,
        flow: np.ndarray,
        seconds: float,
        held: Mapping[int, np.ndarray] | None = None,
        ignored: Sequence[tuple[slice, slice]] = (),
    ) -> Tracking:
        """`frame` is H×W×3 uint8 RGB, and `flow` H×W×2 in pixels since the last frame, `seconds` ago.

        `held` has the H×W mask of each thing that is followed by other means. Nothing is found in the `ignored` windows.
        """
        shape, held = frame.shape[:2], held or {}
        factor = math.ceil(math.sqrt(shape[0] * shape[1] / _PIXELS))
        small, flow = _shrunk(frame, factor), np.ascontiguousarray(_shrunk(flow, factor), np.float32)
        if self._scene is None or shape != self._shape or list(ignored) != self._ignored:
            self._factor, self._ignored = factor, list(ignored)
            self._scene, self._shape, self._layers = Scene(small), shape, []
            self._owners = np.zeros(small.shape[:2], np.uint8)
            self._taken, self._lag = self._owners > 0, np.zeros(small.shape[:2], np.float32)
        evidence = self._scene.look(small, flow / factor if factor > 1 else flow, self._taken)
        for rows, columns in ignored:
            window = tuple(slice(side.start // factor, -(-side.stop // factor)) for side in (rows, columns))
            evidence.odds[window] = -9
        self._advance(evidence, self._scene, seconds)
        self._share(evidence, {id: _shrunk(mask, factor) for id, mask in held.items()}, seconds)
        self._review(evidence, seconds)

        owners = self._owners = self._paint()
        things = np.zeros(256, np.uint8)
        things[1 : len(self._layers) + 1] = [layer.id > 0 or layer.solid or layer.mass < 200 for layer in self._layers]
        self._taken = grown(cv2.LUT(owners, things), 1)
        if self._scene.changes.due(seconds):
            ids = np.array([0, *(layer.id for layer in self._layers)], np.int32)
            busy = np.array([False, *(layer.rest < 1 for layer in self._layers)])
            self._scene.compare(busy.take(owners), ids.take(owners))
        self._scene.learn(self._taken, seconds)
        return self.current(held)

    def _advance(self, evidence: Evidence, scene: Scene, seconds: float) -> None:
        """Moves each layer by the flow of the pixels that come from it."""
        frame, layers = whole(self._owners), []
        for number, layer in enumerate(self._layers, 1):
            camera = scene.registration.camera_at(layer.box.centre)
            window = (layer.box.grown(8 + int(2 * abs(layer.velocity) + abs(camera))) & frame).window
            count = 0
            if layer.area:
                came = cv2.remap(self._owners, evidence.source[window], None, cv2.INTER_NEAREST) == number
                flows = evidence.flow[window][came & (evidence.odds[window] > -1.6)]
                count = len(flows)
            if count > 0.15 * layer.mass:
                trust = min(count / layer.mass / 0.7, 1)
                layer.step = layer.velocity + trust * (median(flows) - layer.velocity)
                layer.velocity += (layer.step - layer.velocity) * max(0.3 * trust, 1 / (layer.frames + 1))
                layer.travel, layer.path = layer.travel + layer.step, layer.path + abs(layer.step)
                layer.missed = 0
            else:
                layer.missed += 1
                layer.step = layer.velocity * 0.97**layer.missed
            if layer.advance(layer.step + camera, frame):
                layers.append(layer)
        self._layers = layers

    def _share(self, evidence: Evidence, held: Mapping[int, np.ndarray], seconds: float) -> None:
        owners = np.zeros_like(self._owners)
        self._hold(evidence, held, owners)
        layers = self._layers
        claim(layers, evidence, owners, self._lag)
        adopt(layers, evidence, owners)
        for layer in layers:
            covered = (owners[layer.box.window] > 0) & ~layer.mask
            layer.learn(evidence, covered if covered.any() else None, seconds)

    def _hold(self, evidence: Evidence, held: Mapping[int, np.ndarray], owners: np.ndarray) -> None:
        for id, mask in held.items():
            self.next_id = max(self.next_id, id + 1)
            if not (box := bounds(mask)).area:
                continue
            layer = next((layer for layer in self._layers if layer.id == id), None)
            self._layers = [other for other in self._layers if other is layer or not _lies_on(other, mask)]
            if layer is None:
                self._layers.append(layer := Layer(box, mask[box.window].copy(), evidence))
            layer.reframe(box)
            layer.id, layer.held = id, True
        for number, layer in enumerate(self._layers, 1):
            if layer.id in held:
                layer.held = True
                owners[layer.box.window][held[layer.id][layer.box.window]] = number

    def _review(self, evidence: Evidence, seconds: float) -> None:
        layers = self._layers
        layers += [part for layer in layers if (part := split(layer, evidence))]
        gone = join(layers)
        for layer in layers:
            if layer.area:
                window = layer.box.window
                layer.moves = abs(layer.step) > 0.1 and bool(
                    np.count_nonzero(evidence.moving[window] & layer.mask) > 0.3 * layer.area
                )
                layer.rest = 0 if layer.moves else layer.rest + seconds
                odds = cv2.mean(evidence.odds[window], layer.mask.view(np.uint8))[0]
                layer.score += 0.2 * (1 / (1 + math.exp(-odds)) - layer.score)
            if layer.held:
                continue
            if layer.id:
                leaving = layer.unseen and not layer.extent.grown(1) & whole(self._owners) == layer.extent.grown(1)
                patience = 0.3 if leaving else min(_HIDDEN, 2 * (layer.age - layer.unseen))
                if layer.unseen > patience or layer.rest > min(_REST, 10 * layer.path / layer.size):
                    gone.add(layer)
            elif layer.unseen or layer.rest > 0.2 or layer.frames > (60 if layer.solid else 5):
                gone.add(layer)
        proven = [layer for layer in layers if not layer.id and layer not in gone and _proven(layer)]
        lost = [layer for layer in layers if layer.id and not layer.area and not layer.held and layer not in gone]
        for layer, old in recognise(proven, lost):
            layer.id, layer.age, layer.path, layer.frames = old.id, old.age, old.path, old.frames
            gone.add(old)
        for layer in proven:
            layer.id = layer.id or self.new_id()
        self._layers = [layer for layer in layers if layer not in gone]
        for layer in self._layers:
            for other in layer.offsets.keys() & gone:
                del layer.offsets[other]

    def _paint(self) -> np.ndarray:
        owners = np.zeros_like(self._owners)
        for number, layer in enumerate(self._layers, 1):
            owners[layer.box.window][layer.mask] = number
        return owners

    def current(self, held: Mapping[int, np.ndarray]) -> Tracking:
        """The last frame's result, with these as the things that are held. It changes nothing."""
        instances, tracks, factor = np.zeros(self._shape, np.int32), [], self._factor
        if self._scene is None:
            return Tracking(instances)
        frame, layers = whole(instances), {layer.id: layer for layer in self._layers if layer.id}
        held = {id: mask for id, mask in held.items() if mask.shape == self._shape}
        small = [_shrunk(mask, factor) for mask in held.values()]
        outlines = [(id, box := bounds(mask), mask[box.window], box) for id, mask in held.items()]
        for id, layer in layers.items():
            if layer.area and not (layer.held or id in held or any(_lies_on(layer, mask) for mask in small)):
                box, extent = (box.scaled(factor) & frame for box in (layer.box, layer.extent))
                outlines.append((id, box, _tidied(layer, factor)[: box.height, : box.width], extent))
        for window in self._ignored:
            instances[window] = -1
        for id, box, mask, extent in outlines:
            mask = mask & (instances[box.window] == 0)
            if not (area := int(np.count_nonzero(mask))):
                continue
            instances[box.window][mask] = id
            moments = cv2.moments(mask.view(np.uint8), True)
            centre = box.x0 + moments["m10"] / area, box.y0 + moments["m01"] / area
            step, score, moving, age = 0j, 1.0, False, 0.0
            if known := layers.get(id):
                step, moving, age = known.step * factor, known.moves, known.age
                score = 1.0 if id in held else known.score
            tracks.append(Track(id, extent, centre, (step.real, step.imag), area, score, moving, age, id in held))
        for window in self._ignored:
            instances[window] = 0
        changes = [replace(change, box=change.box.scaled(factor) & frame) for change in self._scene.changes.found]
        return Tracking(instances, sorted(tracks), changes, self._scene.registration.speed * factor)


def _tidied(layer: Layer, factor: int) -> np.ndarray:
    if factor == 1:
        return layer.mask
    return cv2.resize(layer.mask.view(np.uint8) * np.uint8(255), None, fx=factor, fy=factor) > 127


def _shrunk(picture: np.ndarray, factor: int) -> np.ndarray:
    if factor == 1:
        return picture
    return np.ascontiguousarray(picture[factor // 2 :: factor, factor // 2 :: factor])


def _lies_on(layer: Layer, mask: np.ndarray) -> bool:
    return not layer.held and cv2.mean(layer.shape * mask[layer.box.window])[0] * layer.box.area > 0.6 * layer.mass


def _proven(layer: Layer) -> bool:
    """A thing gets somewhere, where leaves and ripples go to and fro."""
    distance = abs(layer.travel)
    return layer.frames >= 3 and distance > 2 and distance > 0.7 * layer.path and layer.solid
