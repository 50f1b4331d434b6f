"""Every published field, declared once for the API, the viewer, the exporter and the docs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

GROUP_STRIDES = (4, 8, 16)
GROUP_CHANNELS = (12, 16, 16)
FEATURES = 24
PARTS = 6
ROLES = ("acts", "is acted on", "is carried", "is left alone")
HORIZONS = 4
STRIDE = 4  # Of `features`, `parts` and the affordance fields.

Kind = Literal["image", "flow", "features", "parts", "interaction", "heat", "labels", "instances"]
NAME = "[A-Za-z][A-Za-z0-9_]{0,39}"  # Of what a user adds. It has to serve in addresses, files and metrics.

# From a frame's `Fields` to the array, or to a 1×C×H×W tensor on the padded frame's grid.
Recipe = Callable[[Any], Any]


@dataclass(frozen=True)
class FieldSpec:
    """Cell (i, j) of a field covers the `stride` × `stride` pixels from (i·stride, j·stride)."""

    name: str
    kind: Kind
    stride: int
    channels: int | None
    dtype: str
    unit: str
    meaning: str
    channel_names: tuple[str, ...] = ()

    def shape(self, height: int, width: int) -> tuple[int, ...]:
        """The array's shape for frames of this size. A last row or column of cells may overhang the frame."""
        grid = (-(-height // self.stride), -(-width // self.stride))
        return grid if self.channels is None else (*grid, self.channels)


def prediction_name(horizon: int) -> str:
    return "prediction" if horizon == 1 else f"prediction.{horizon}"


CATALOGUE: dict[str, FieldSpec] = {}
RECIPES: dict[str, Recipe] = {}


def _declare(recipe: Recipe, *spec: Any) -> None:
    name = spec[0]
    if name in CATALOGUE:
        raise ValueError(f"there is already a field called {name!r}")
    CATALOGUE[name], RECIPES[name] = FieldSpec(*spec), recipe


def add_field(
    name: str, kind: Kind, *, stride: int = 1, channels: int | None = None, unit: str = "none"
) -> Callable[[Recipe], Recipe]:
    """Decorates `function(fields)`, whose array every agent of this process then publishes like its own.

    `kind` says how the field is drawn and packed, and so its type. The function's docstring is its meaning.
    """
    if not (isinstance(name, str) and re.fullmatch(NAME, name)):
        raise ValueError(f"a field's name must match {NAME}, got {name!r}")
    if kind not in get_args(Kind):
        raise ValueError(f"kind must be one of {get_args(Kind)}, got {kind!r}")
    if not all(isinstance(count, int) and count > 0 for count in (stride, 1 if channels is None else channels)):
        raise ValueError(f"stride and channels must be positive integers, got {stride!r} and {channels!r}")
    needed = {"image": 3, "flow": 2, "labels": None, "instances": None}.get(kind, channels)
    if channels not in (None, needed):
        raise ValueError(f"a field of kind {kind!r} has channels={needed}, got {channels}")
    if needed is None and kind not in ("heat", "labels", "instances"):
        raise ValueError(f"a field of kind {kind!r} needs a number of channels")

    def add(function: Recipe) -> Recipe:
        dtype = {"image": "uint8", "labels": "uint8", "instances": "int32"}.get(kind, "float32")
        _declare(function, name, kind, stride, needed, dtype, unit, function.__doc__ or "")
        return function

    return add


def _declare_built_in() -> None:
    f32, rgb, speed, share = "float32", "RGB, 0 to 255", "pixels per step", "0 to 1"

    def output(method: str, *arguments: Any) -> Recipe:
        """A method of `fields.outputs`."""
        return lambda fields: getattr(fields.outputs, method)(*arguments)

    # fmt: off
    _declare(lambda fields: fields["frame"], "frame", "image", 1, 3, "uint8", rgb,
             "The picture that all other fields belong to.")
    _declare(output("flow"), "flow", "flow", 1, 2, f32, speed, "How far each point has moved since the previous frame.")
    _declare(output("confidence"), "confidence", "heat", STRIDE, None, f32, share,
             "How far flow can be trusted: 1 / (1 + its expected error in pixels).")
    _declare(output("features"), "features", "features", STRIDE, FEATURES, f32, "unit vector",
             "A descriptor learned from motion: points of one thing get similar vectors.")
    for k, (stride, channels) in enumerate(zip(GROUP_STRIDES, GROUP_CHANNELS, strict=True), 1):
        _declare(output("group", k - 1), f"features.{k}", "features", stride, channels, f32, "none",
                 f"Feature group {k}: patterns that stay the same as they travel with flow.{k}.")
        _declare(output("group_flow", k - 1), f"flow.{k}", "flow", stride, 2, f32, speed,
                 f"The velocity of feature group {k}.")
    _declare(output("meaning", "parts"), "parts", "parts", STRIDE, PARTS, f32, share,
             "Where each discovered kind of thing is. Part 0 is the background.")
    _declare(lambda fields: fields.interaction(), "interaction", "interaction", STRIDE, PARTS**2, f32, share,
             f"Channel i·{PARTS} + j marks a thing of part i on which one of part j has lately acted.")
    _declare(output("meaning", "affordance"), "affordance", "heat", STRIDE, PARTS, f32, share,
             "How surely this is a thing that gets picked up, pushed or struck here, from its look alone.")
    _declare(output("meaning", "roles"), "roles", "parts", STRIDE, len(ROLES), f32, share,
             "What usually happens to this thing here, whatever it looks like.", ROLES)
    for k in range(1, HORIZONS + 1):
        target = "the next frame" if k == 1 else f"the frame {k} steps ahead"
        _declare(output("prediction", k), prediction_name(k), "image", 1, 3, "uint8", rgb, f"The forecast of {target}.")
    _declare(lambda fields: fields.surprise(), "surprise", "heat", STRIDE, None, f32, share,
             "How unusual each place is: in speed, direction, place or look, or by the forecast's error.")
    _declare(lambda fields: fields.named.reading.labels, "labels", "labels", 1, None, "uint8",
             "index into the label list", "Which taught thing each pixel shows; 0 is background.")
    _declare(lambda fields: fields.named.tracking.instances, "instances", "instances", 1, None, "int32", "id",
             "The id of the followed thing at each pixel, or 0. No id is used twice in a stream's life.")
    # fmt: on


_declare_built_in()
BUILT_IN = frozenset(CATALOGUE)
