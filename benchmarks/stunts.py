"""Oddities staged in real footage: a stretch played backwards or faster, or a cut-out that crosses it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from .harness import read_video

Frames = Sequence[np.ndarray]
Pose = tuple[float, float, float]  # The centre's x and y, and the height.


class Staging(NamedTuple):
    """The frames before `held` are learned from. Each case is made from the `length` that follow."""

    held: int
    length: int
    cases: dict[str, Callable[[Frames], Frames]]


def at_night(frames: Frames) -> Frames:
    """A quarter of the light, in grey, with noise of σ = 3."""
    rng = np.random.default_rng(0)
    dim = (frame.mean(2) / 4 + rng.normal(0, 3, frame.shape[:2]) for frame in frames)
    return [cv2.cvtColor(frame.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB) for frame in dim]


def cut_out(folder: Path, index: int, around: tuple[int, int] | None = None) -> np.ndarray:
    """RGBA: what is labelled in a frame of a labelled video, or only its piece `around` a point."""
    *_, frame = read_video(folder / "video.mp4", limit=index + 1)
    mask = (np.load(folder / "labels.npz")["labels"][index] == 1).astype(np.uint8)
    if around:
        pieces = cv2.connectedComponents(mask)[1]
        mask = (pieces == pieces[around[::-1]]).astype(np.uint8)
    x, y, width, height = cv2.boundingRect(mask)
    return np.dstack([frame, 255 * mask])[y : y + height, x : x + width]


def crossed(frames: Frames, sprite: np.ndarray, start: Pose, end: Pose) -> Frames:
    """The sprite goes straight from `start` to `end`, at a steady speed in perspective."""
    results, (rows, columns) = [], sprite.shape[:2]
    sprite = cv2.GaussianBlur(sprite, (0, 0), 0.3 * rows / max(start[2], end[2]))
    for frame, share in zip(frames, np.linspace(0, 1, len(frames)), strict=True):
        x, y, height = np.average([start, end], axis=0, weights=[(1 - share) / start[2], share / end[2]])
        scale = height / rows
        placing = np.array([[scale, 0, x - scale * columns / 2], [0, scale, y - height / 2]])
        layer = cv2.warpAffine(sprite, placing, frame.shape[1::-1])
        cover = layer[..., 3:] / 255
        results.append((cover * layer[..., :3] + (1 - cover) * frame).astype(np.uint8))
    return results


def stagings(data: Path) -> dict[str, Staging]:
    car = cut_out(data / "movers/highway", 820, (210, 170))
    person, goat = (cut_out(data / "follow" / name, 0) for name in ("parkour", "goat"))
    horse = cut_out(data / "follow/horsejump-high", 0)

    def crossing(sprite: np.ndarray, start: Pose, end: Pose) -> Callable[[Frames], Frames]:
        return partial(crossed, sprite=sprite, start=start, end=end)

    lane, walkway = ((243, 42, 22), (200, 190, 66)), ((290, 135, 38), (165, 112, 34))
    highway = {
        "a car in its lane (usual)": crossing(car, *lane),
        "at night (usual)": at_night,
        "backwards at night": lambda frames: at_night(frames[::-1]),
        "backwards": lambda frames: frames[::-1],
        "one car the wrong way": crossing(car, *lane[::-1]),
        "twice as fast": lambda frames: frames[::2],
        "a car on the verge": crossing(car, (292, 60, 20), (305, 200, 45)),
        "a horse in the lane": crossing(horse, *lane),
    }
    campus = {
        "a person on the road (usual)": crossing(person, *walkway),
        "a person on the lawn": crossing(person, (15, 160, 42), (150, 215, 50)),
        "a car at walking pace": crossing(car, *walkway),
    }
    room = {"a goat": crossing(goat, (20, 140, 100), (250, 140, 100))}
    return {
        "highway": Staging(1400, 90, highway),
        "campus-road": Staging(330, 60, campus),
        "people": Staging(1330, 40, room),
    }
