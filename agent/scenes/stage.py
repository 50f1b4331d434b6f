"""The sprite renderer that the scenes share. Positions are pixels x + iy from the middle of the frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import NamedTuple, Self

import numpy as np

from .paint import blur, grid, sample

Size = tuple[int, int]  # Width, height.
Box = tuple[slice, slice]
Look = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # Points in radii -> RGB picture, cover.

_MARGIN = 1.3  # A sprite's half width in radii, which leaves room for its soft edge and its shadow.
_SHADOW_OFFSET = 0.11 + 0.16j  # In radii.


class Contact(NamedTuple):
    """The thing with id `actor` is pushing the thing with id `target`."""

    actor: int
    target: int


@dataclass(frozen=True)
class Shot:
    """A frame and the truth about it."""

    frame: np.ndarray  # H×W×3 uint8.
    flow: np.ndarray  # H×W×2 float32: the point now at p was at p − flow. Zero on the first frame.
    masks: np.ndarray  # H×W uint8 thing ids; 0 is the background.
    contacts: tuple[Contact, ...] = ()


class Pose(NamedTuple):
    """A sprite's own point q is drawn at `at` + `turn`·q, so `turn` both rotates and magnifies."""

    at: complex = 0j
    turn: complex = 1 + 0j


@dataclass(frozen=True, eq=False)
class Sprite:
    """A picture: RGB for a backdrop, or premultiplied RGB and cover for a thing."""

    texels: np.ndarray
    density: float = 1.0  # Texels per pixel.
    shadow: np.ndarray | None = None  # 1×H×W: the share of light that it takes from what lies below.

    @classmethod
    def painted(cls, look: Look, radius: float, shadow: float = 0.5) -> Self:
        """Paints finely, then blurs to a pixel's width, so that the sprite does not shimmer as it moves."""
        density = max(2.0, 48 / radius)
        side = ceil(2 * (_MARGIN * radius + 1.5) * density)
        colour, cover = look(grid(side, side) / (radius * density))
        cover = cover.astype(np.float32)[None]
        texels = blur(np.concatenate([colour.clip(0, 255) * cover, cover]), 0.42 * density)
        return cls(texels, density, shadow * blur(cover, 0.12 * radius * density) if shadow else None)

    @property
    def reach(self) -> float:
        """The radius in pixels beyond which a thing draws nothing."""
        return self.texels.shape[-1] / (2 * self.density)


class _Stamp(NamedTuple):
    """A sprite resampled for one pose, kept for as long as it rests."""

    sprite: Sprite
    pose: Pose
    box: Box
    colour: np.ndarray
    clear: np.ndarray
    inside: np.ndarray
    shadow_box: Box
    light: np.ndarray | None


def pixels_per_unit(size: Size) -> float:
    """Scenes are laid out in units such that every frame spans at least 320 by 240, either way up."""
    if len(size) != 2 or min(size) < 16:
        raise ValueError(f"size must be a width and a height of at least 16 pixels, got {size!r}")
    return min(max(size) / 320, min(size) / 240)


class Stage:
    """Draws things over a backdrop, and derives the flow from their poses in the previous shot."""

    def __init__(self, size: Size, backdrop: Sprite) -> None:
        self._points = grid(*size)
        self._backdrop = backdrop
        self._ground: tuple[Pose, np.ndarray] | None = None
        self._stamps: dict[int, _Stamp] = {}

    def shoot(
        self,
        things: Sequence[tuple[Sprite, Pose]],
        contacts: Sequence[Contact] = (),
        backdrop: Pose = Pose(),  # noqa: B008 (immutable)
    ) -> Shot:
        """Things have the ids 1, 2, … in order, and later ones lie on top."""
        flow = np.zeros(self._points.shape, np.complex64)
        masks = np.zeros(self._points.shape, np.uint8)
        if self._ground is None or self._ground[0] != backdrop:
            if self._ground is not None:
                flow[:] = _travel(self._points, self._ground[0], backdrop)
            texels = _resample(self._backdrop.texels, self._backdrop.density, backdrop, self._points)
            self._ground = (backdrop, texels)
        canvas = self._ground[1].copy()

        before = self._stamps
        self._stamps = {k: self._stamp(*thing, before.get(k)) for k, thing in enumerate(things, 1)}
        for stamp in self._stamps.values():
            if stamp.light is not None:
                canvas[:, *stamp.shadow_box] *= stamp.light
        for k, stamp in self._stamps.items():
            patch = canvas[:, *stamp.box]
            patch *= stamp.clear
            patch += stamp.colour
            masks[stamp.box][stamp.inside] = k
            travel = _travel(self._points[stamp.box], before.get(k, stamp).pose, stamp.pose)
            np.copyto(flow[stamp.box], travel, where=stamp.inside)
        return Shot(to_frame(canvas), flow.view(np.float32).reshape(*flow.shape, 2), masks, tuple(contacts))

    def _stamp(self, sprite: Sprite, pose: Pose, last: _Stamp | None) -> _Stamp:
        if last is not None and last.sprite is sprite and last.pose == pose:
            return last
        reach = sprite.reach * abs(pose.turn)
        box = self._box(pose.at, reach)
        texels = _resample(sprite.texels, sprite.density, pose, self._points[box])
        cast = Pose(pose.at + _SHADOW_OFFSET * reach / _MARGIN, pose.turn)
        shadow_box, light = self._box(cast.at, reach), None
        if sprite.shadow is not None:
            light = 1 - _resample(sprite.shadow, sprite.density, cast, self._points[shadow_box])
        return _Stamp(sprite, pose, box, texels[:3], 1 - texels[3], texels[3] > 0.5, shadow_box, light)

    def _box(self, at: complex, reach: float) -> Box:
        corner = at - complex(self._points[0, 0])
        rows, columns = (
            slice(max(ceil(middle - reach), 0), max(floor(middle + reach) + 1, 0))
            for middle in (corner.imag, corner.real)
        )
        return rows, columns


def to_frame(picture: np.ndarray) -> np.ndarray:
    """Rounds a 3×H×W picture, already within 0 to 255, to an H×W×3 frame."""
    return np.stack(list((picture + np.float32(0.5)).astype(np.uint8)), axis=-1)


def _resample(texels: np.ndarray, density: float, pose: Pose, points: np.ndarray) -> np.ndarray:
    return sample(texels, (points - complex(pose.at)) * complex(density / pose.turn))


def _travel(points: np.ndarray, before: Pose, now: Pose) -> np.ndarray:
    """How far the material now at `points` has come."""
    twist = complex((now.turn - before.turn) / now.turn)
    return (points - complex(now.at)) * twist + complex(now.at - before.at)
