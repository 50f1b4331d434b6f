"""Placing the layers that overlap, or are partly hidden, where their templates explain the picture best."""

from collections.abc import Sequence

import cv2
import numpy as np

from .boxes import reframed, whole
from .evidence import LEVELS, Evidence
from .layer import Layer

_REACH = 3  # Strides either way.
_OFFSETS = (np.arange(-_REACH, _REACH + 1) + 1j * np.arange(-_REACH, _REACH + 1)[:, None]).ravel()
_UNLIKELY = 0.008 * np.abs(_OFFSETS) ** 1.5
_LIKE = 35.0  # Grey levels over which colours cease to be alike.


def fit(layers: Sequence[Layer], evidence: Evidence) -> None:
    """Each in turn, front first, given where the others are."""
    frame = whole(evidence.odds)
    doubtful = [layer for layer in layers if layer.id and (layer.crowded or layer.area < 0.75 * layer.mass)]
    explained = {layer: _explained(layer, evidence) for layer in doubtful if layer.crowded}
    for layer in sorted(doubtful, key=lambda layer: -layer.edges[3]):
        places, colours = layer.points()
        if layer.held or len(places) < 4:
            continue
        stride = 1 + int(layer.size / 45)
        box = layer.extent.grown(_REACH * stride + 2 + int(0.15 * max(layer.extent.width, layer.extent.height)))
        window = box & frame
        thing = (evidence.odds[window.window] > -0.5) | ~evidence.known[window.window]
        others = np.where(thing, np.float32(0), np.float32(2))
        for rival in explained.keys() & layer.rivals:
            others = np.maximum(others, reframed(explained[rival], rival.box, window))
        others = reframed(others - 1, window, box) + 1
        rows, columns = np.rint(places.imag - box.y0).astype(int), np.rint(places.real - box.x0).astype(int)
        at = rows * box.width + columns + stride * (_OFFSETS.imag * box.width + _OFFSETS.real).astype(int)[:, None]
        seen = reframed(evidence.colours[window.window], window, box).reshape(-1, 3).take(at, 0)
        taken = others.take(at)
        gains = np.maximum(_likeness(cv2.transform(np.abs(seen - colours), LEVELS)) - taken, 0) - 0.3 * (taken > 1.5)
        if offset := stride * _OFFSETS[(gains.mean(1) - _UNLIKELY).argmax()]:
            layer.correct(complex(offset), evidence.seconds, frame)
            if layer in explained:
                explained[layer] = _explained(layer, evidence)


def _likeness(difference: np.ndarray) -> np.ndarray:
    return 0.3 + 0.7 / (1 + np.square(difference / _LIKE))


def _explained(layer: Layer, evidence: Evidence) -> np.ndarray:
    shape, difference = layer.view(evidence.colours)
    return np.minimum(1.5 * shape, 1) * _likeness(difference)
