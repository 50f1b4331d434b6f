"""Fields as pictures, in the palettes that the viewer uses.

A colour depends on a cell's own values alone, never on the rest of the frame, so it holds steady over time.
"""

import json
from collections.abc import Callable
from importlib.resources import files

import cv2
import numpy as np

from ownflow.agent.catalogue import FieldSpec, Kind

FULL_SPEED = 0.0125  # Flow reaches its full colour at this share of the frame's width a step: 4 px at 320.

_PALETTES = json.loads(files("ownflow.web").joinpath("palettes.json").read_text(encoding="utf-8"))


def _colours(name: str) -> np.ndarray:
    return np.array([list(bytes.fromhex(code[1:])) for code in _PALETTES[name]], np.float32)


def _ramp(stops: np.ndarray) -> np.ndarray:
    """256 colours that pass evenly through the stops."""
    at = np.linspace(0, len(stops) - 1, 256)
    return np.stack([np.interp(at, np.arange(len(stops)), band) for band in stops.T], -1).astype(np.float32)


CATEGORIES = _colours("categories")
_HEAT = _ramp(_colours("heat"))
_WHEEL = _ramp(np.concatenate([_colours("wheel"), _colours("wheel")[:1]]))
_FEATURE_AXES = np.array(_PALETTES["featureAxes"], np.float32) * _PALETTES["featureGain"]


def _look_up(ramp: np.ndarray, share: np.ndarray) -> np.ndarray:
    return ramp.take(np.rint(share.clip(0, 1) * 255).astype(np.uint8), axis=0)


def _categories(count: int) -> np.ndarray:
    return np.resize(CATEGORIES, (count, 3))


def _flow(spec: FieldSpec, flow: np.ndarray) -> np.ndarray:
    """Direction as a place on the wheel, clockwise from rightwards; speed as brightness."""
    speed, angle = cv2.cartToPolar(flow[..., 0], flow[..., 1])
    share = np.minimum(speed / (FULL_SPEED * flow.shape[1] * spec.stride), 1)
    return _look_up(_WHEEL, angle / (2 * np.pi)) * (share * (2 - share))[..., None]


def _features(_: FieldSpec, features: np.ndarray) -> np.ndarray:
    """Each vector's direction along three fixed axes."""
    length = np.maximum(np.linalg.norm(features, axis=-1, keepdims=True), 1e-6)
    axes = np.resize(_FEATURE_AXES, (features.shape[-1], 3))
    return 127.5 + 127.5 * np.tanh(features @ axes / length)


def _parts(spec: FieldSpec, shares: np.ndarray) -> np.ndarray:
    """One colour a channel. The channel for "nothing here" (part 0, or the last role) stays black."""
    shown = shares[..., :-1] if spec.name == "roles" else shares[..., 1:]
    return shown @ _categories(shown.shape[-1]) / np.maximum(shown.sum(-1, keepdims=True), 1)


def _heat(_: FieldSpec, shares: np.ndarray) -> np.ndarray:
    return _look_up(_HEAT, shares if shares.ndim == 2 else shares.max(-1))


def _labels(_: FieldSpec, labels: np.ndarray) -> np.ndarray:
    return CATEGORIES.take((labels.astype(np.int32) - 1) % len(CATEGORIES), axis=0) * (labels > 0)[..., None]


_PAINTERS: dict[Kind, Callable[[FieldSpec, np.ndarray], np.ndarray]] = {
    "flow": _flow,
    "features": _features,
    "parts": _parts,
    "interaction": _heat,
    "heat": _heat,
    "labels": _labels,
    "instances": _labels,
}


def colourise(spec: FieldSpec, array: np.ndarray) -> np.ndarray:
    """The field as an RGB uint8 picture of the array's own size. Black means still, background or zero."""
    if spec.kind == "image":
        return array
    colours = _PAINTERS[spec.kind](spec, np.nan_to_num(array, posinf=0, neginf=0))
    return np.rint(colours.clip(0, 255)).astype(np.uint8)
