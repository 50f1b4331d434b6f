"""Following every thing that moves by itself, and those that the user has pointed out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np

from . import life
from .assignment import MOST, adopt, claim
from .boxes import Box, bounds, grown, meetings, reframed, whole
from .changes import Change
from .evidence import Evidence, Scene
from .fitting import fit
from .grouping import join, redundant, shed, split
from .identity import recognise, untangle
from .layer import Layer

_PIXELS = 140_000  # Larger frames are shrunk by a whole factor.
_NUMBERS = 255  # Of layers, which a uint8 picture tells apart.
_SHORTEST = 1 / 120  # Seconds between frames. Less means that they arrived in a burst.
_UNTANGLE = 0.19  # Seconds between looks for mixed-up ids.
_REVIEW = 0.1  # Seconds between looks at whether a thing is really one.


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
    camera_speed: float = 0.0  # The most that the camera's motion moves any pixel.
    camera: np.ndarray = field(default_factory=lambda: np.zeros((2, 3)))  # Its flow is this times (x, y, 1).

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
    _owners: np.ndarray  # The number of the layer at each pixel, from 1.
    _taken: np.ndarray  # Where the background is out of sight.
    _sharp: np.ndarray  # The things, without their fringes.

    def __init__(self) -> None:
        self.next_id = 1
        self._scene: Scene | None = None
        self._shape: tuple[int, ...] = (0, 0)
        self._factor, self._waited = 1, 0.0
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

        `held` has the H×W mask of each thing that is followed by other means. Nothing is found in `ignored` windows.
        """
        held, seconds = held or {}, max(seconds, _SHORTEST)
        if self._scene is None or frame.shape[:2] != self._shape or list(ignored) != self._ignored:
            self._scene, seconds = self._start(frame, ignored), _SHORTEST  # No time has passed in the new scene.
        scene, factor = self._scene, self._factor
        flow = np.ascontiguousarray(flow if factor == 1 else _shrunk(flow, factor) / factor, np.float32)
        evidence = scene.look(_shrunk(frame, factor), flow, self._owners, self._taken, seconds)
        for rows, columns in ignored:
            window = tuple(slice(side.start // factor, -(-side.stop // factor)) for side in (rows, columns))
            evidence.odds[window] = -9
        before = self._advance(evidence, scene)
        self._share(evidence, {id: _shrunk(mask, factor) for id, mask in held.items()}, before)
        self._review(evidence, scene)
        self._owners = self._paint()
        things = self._picture([layer.id > 0 for layer in self._layers]).view(bool)
        self._sharp = scene.sharpened(things)
        self._taken = grown(self._picture([not life.doubtful(layer, evidence) for layer in self._layers]).view(bool), 1)
        if not scene.registration.travels and scene.changes.due(seconds):
            ids = np.array([0, *(layer.id for layer in self._layers)], np.int32)
            scene.compare(self._picture([layer.rest < 1 for layer in self._layers]).view(bool), ids[self._owners])
        if any(ripples := [layer.rippling > 0 and not layer.id for layer in self._layers]):
            scene.excuse(self._picture(ripples).view(bool))
        scene.learn(self._taken, things, seconds)
        return self.current(held)

    def _start(self, frame: np.ndarray, ignored: Sequence[tuple[slice, slice]]) -> Scene:
        self._shape, self._ignored, self._layers = frame.shape[:2], list(ignored), []
        self._factor = math.ceil(math.sqrt(math.prod(self._shape) / _PIXELS))
        small = _shrunk(frame, self._factor)
        self._owners = np.zeros(small.shape[:2], np.uint8)
        self._taken = self._owners > 0
        return Scene(small)

    def _picture(self, values: Sequence[int], numbers: np.ndarray | None = None) -> np.ndarray:
        """uint8: each layer's value, where its number is."""
        table = np.zeros(_NUMBERS + 1, np.uint8)
        table[1 : len(values) + 1] = values
        return cv2.LUT(self._owners if numbers is None else numbers, table)

    def _advance(self, evidence: Evidence, scene: Scene) -> list[Layer]:
        """Moves each layer by the flow of the pixels that come from it. Returns the last frame's layers."""
        frame, before, likely = whole(evidence.odds), self._layers, evidence.carried * (evidence.odds > -1.6)
        self._layers = []
        for number, layer in enumerate(before, 1):
            camera = scene.flow_at(layer.box.centre)
            window = (layer.box.grown(8 + int(2 * abs(layer.step) + abs(camera))) & frame).window
            layer.follow(evidence.flow[window][likely[window] == number], evidence.seconds)
            if layer.advance(layer.step + camera, frame):
                self._layers.append(layer)
        return before

    def _share(self, evidence: Evidence, held: Mapping[int, np.ndarray], before: list[Layer]) -> None:
        owners = np.zeros_like(self._owners)
        self._hold(evidence, held, owners)
        layers = list(self._layers)
        for layer, met in zip(layers, meetings([layer.box for layer in layers]), strict=True):
            layer.rivals = [layers[index] for index in met]
        numbers = {layer: number for number, layer in enumerate(layers, 1)}
        fit(layers, evidence)
        claim(layers, evidence, self._picture([numbers.get(layer, 0) for layer in before], evidence.carried), owners)
        loose = adopt(self._layers, evidence, owners)
        for layer in layers:
            others = (owners[layer.box.window] > 0) & ~layer.mask if layer.rivals else None
            layer.learn(evidence, others if others is not None and others.any() else None)
        for layer, box, piece in loose:
            if layer.area:
                layer.add(box, piece)

    def _hold(self, evidence: Evidence, held: Mapping[int, np.ndarray], owners: np.ndarray) -> None:
        for id, mask in held.items():
            self.next_id = max(self.next_id, id + 1)
            if not (box := bounds(mask)).area:
                continue
            layer = next((layer for layer in self._layers if layer.id == id), None)
            self._layers = [other for other in self._layers if other is layer or not _lies_on(other, mask)]
            if layer is None and len(self._layers) < _NUMBERS:
                self._layers.append(layer := Layer(box, mask[box.window].copy(), evidence))
            if layer:
                layer.box, layer.id = box, id
        for number, layer in enumerate(self._layers, 1):
            if layer.id in held:
                layer.held = True
                owners[layer.box.window][held[layer.id][layer.box.window]] = number

    def _review(self, evidence: Evidence, scene: Scene) -> None:
        """Settles which layers are things, and which things they are."""
        layers, every, gone = self._layers, max(int(_REVIEW / evidence.seconds), 1), set()
        for layer in [layer for layer in layers if layer.area and not layer.held]:
            if not layer.id or layer.frames % every == 0:
                if len(layers) < MOST and (part := split(layer, evidence)):
                    layers.append(part)
                shed(layer, evidence)
                rippling = life.may_ripple(layer) and scene.ripples(layer.box, layer.mask)
                layer.rippling = layer.rippling + 1 if rippling else 0
            stopped = 0.2 < layer.rest < 3 and layer.frames % (3 * every) == 0
            if stopped and scene.is_ghost(layer.box, layer.mask):
                scene.forget(reframed(layer.mask, layer.box, whole(self._owners)))
                gone.add(layer)
            elif redundant(layer):
                gone.add(layer)
        gone |= join([layer for layer in layers if layer not in gone], evidence)
        layers = [layer for layer in layers if layer not in gone and not life.over(layer, evidence)]
        new = [layer for layer in layers if not layer.id and life.proven(layer, evidence)]
        lost = [layer for layer in layers if layer.id and layer.area < 0.4 * layer.mass and not layer.held]
        plain = [layer for layer in layers if not layer.id and layer not in new and life.plain(layer, evidence)]
        for layer, old in recognise(new + plain, lost, evidence.seconds):
            layer.inherit(old)
            layers.remove(old)
        for layer in new:
            layer.id = layer.id or self.new_id()
        self._waited += evidence.seconds
        if self._waited > _UNTANGLE:
            untangle(layers, self._waited)
            self._waited = 0
        if gone := set(self._layers) - set(layers):
            for layer in layers:
                layer.forget(gone)
        self._layers = layers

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
            if layer.area and id not in held and not any(_lies_on(layer, mask) for mask in small):
                box, extent = (box.scaled(factor) & frame for box in (layer.box, layer.extent))
                sharp = layer.mask & self._sharp[layer.box.window]
                mask = sharp if 2 * np.count_nonzero(sharp) > layer.area else layer.mask
                mask = _enlarged(mask, factor)[: box.height, : box.width]
                outlines.append((id, box, mask, extent if extent.area else box))
        for window in self._ignored:
            instances[window] = -1
        for id, box, mask, extent in outlines:
            mask = mask & (instances[box.window] == 0)
            if not (area := int(np.count_nonzero(mask))):
                continue
            instances[box.window][mask] = id
            moments = cv2.moments(mask.view(np.uint8))
            centre = box.x0 + moments["m10"] / area, box.y0 + moments["m01"] / area
            step, score, moving, age, holding = 0j, 1.0, False, 0.0, id in held
            if known := layers.get(id):
                step, moving, age = known.step * factor, known.moves, known.age
                holding = holding or known.held
                score = 1.0 if holding else known.score
            tracks.append(Track(id, extent, centre, (step.real, step.imag), area, score, moving, age, holding))
        for window in self._ignored:
            instances[window] = 0
        changes = [replace(change, box=change.box.scaled(factor) & frame) for change in self._scene.changes.found]
        camera = self._scene.registration
        return Tracking(instances, sorted(tracks), changes, camera.speed * factor, camera.step * (1, 1, factor))


def _enlarged(mask: np.ndarray, factor: int) -> np.ndarray:
    if factor == 1:
        return mask
    return cv2.resize(mask.view(np.uint8), None, fx=factor, fy=factor).view(bool)


def _shrunk(picture: np.ndarray, factor: int) -> np.ndarray:
    """It reads only the four pixels in the middle of each cell, so a large picture costs no more than a small one."""
    if factor == 1:
        return picture
    if picture.dtype == bool:
        return _shrunk(picture.view(np.uint8), factor).view(bool)
    return cv2.resize(picture, None, fx=1 / factor, fy=1 / factor)


def _lies_on(layer: Layer, mask: np.ndarray) -> bool:
    box = layer.extent & whole(mask)
    return not layer.held and box.area > 0 and int(np.count_nonzero(mask[box.window])) > 0.6 * layer.mass
