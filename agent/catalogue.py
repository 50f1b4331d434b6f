"""Every published field, declared once for the API, the viewer, the exporter and the docs."""

from dataclasses import dataclass
from typing import Literal

GROUP_STRIDES = (4, 8, 16)
GROUP_CHANNELS = (12, 16, 16)
FEATURES = 24
PARTS = 6
ROLES = ("acts", "is acted on", "is carried", "is left alone")
HORIZONS = 4
STRIDE = 4  # Of `features`, `parts` and the affordance fields.

Kind = Literal["image", "flow", "features", "parts", "interaction", "heat", "labels"]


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


def _declare() -> list[FieldSpec]:
    f32, rgb, speed, share = "float32", "RGB, 0 to 255", "pixels per step", "0 to 1"
    specs = [
        FieldSpec("frame", "image", 1, 3, "uint8", rgb, "The picture that all other fields belong to."),
        FieldSpec("flow", "flow", 1, 2, f32, speed, "How far each point has moved since the previous frame."),
        FieldSpec("features", "features", STRIDE, FEATURES, f32, "unit vector",
                  "A descriptor learned from motion: points of one thing get similar vectors."),
    ]  # fmt: skip
    for k, (stride, channels) in enumerate(zip(GROUP_STRIDES, GROUP_CHANNELS, strict=True), 1):
        specs += [
            FieldSpec(f"features.{k}", "features", stride, channels, f32, "none",
                      f"Feature group {k}: patterns that stay the same as they travel with flow.{k}."),
            FieldSpec(f"flow.{k}", "flow", stride, 2, f32, speed, f"The velocity of feature group {k}."),
        ]  # fmt: skip
    specs += [
        FieldSpec("parts", "parts", STRIDE, PARTS, f32, share,
                  "Where each discovered kind of thing is. Part 0 is the background."),
        FieldSpec("interaction", "interaction", STRIDE, PARTS**2, f32, share,
                  f"Channel i·{PARTS} + j marks a thing of part i on which one of part j has lately acted."),
        FieldSpec("affordance", "heat", STRIDE, PARTS, f32, share,
                  "How much this thing tends to take part in interactions here, from its look alone."),
        FieldSpec("roles", "parts", STRIDE, len(ROLES), f32, share,
                  "What usually happens to this thing here, whatever it looks like.", ROLES),
    ]  # fmt: skip
    for k in range(1, HORIZONS + 1):
        target = "the next frame" if k == 1 else f"the frame {k} steps ahead"
        specs.append(FieldSpec(prediction_name(k), "image", 1, 3, "uint8", rgb, f"The forecast of {target}."))
    return [
        *specs,
        FieldSpec("surprise", "heat", STRIDE, None, f32, share,
                  "How far this frame is from its forecast, against what is usual at that place."),
        FieldSpec("labels", "labels", 1, None, "uint8", "index into the label list",
                  "Which taught thing each pixel shows; 0 is background."),
    ]  # fmt: skip


CATALOGUE: dict[str, FieldSpec] = {spec.name: spec for spec in _declare()}
