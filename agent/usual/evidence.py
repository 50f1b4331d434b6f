"""How odd each moving thing is in each cue, averaged along its path."""

import cv2
import numpy as np

from .light import LIGHTS
from .looks import edge_descriptors, trunk_descriptors
from .memory import WARM_UP, Memory, Spell
from .movement import COLUMNS, ROWS, Movement, Sample
from .signatures import CUES

_SPANS = (0.12, 0.3, 0.6)  # Seconds over which speed, direction and place are averaged.
_DOUBTS = np.array([0, 2, 4])  # Ordinary frames with which those averages start after a cut.
_LOOK_SHARE = 0.25  # The newest look's weight.
_LOOK_EVERY = 4  # Frames.
_TRUNK_GONE = 12  # Frames without its features, after which edges stand in.
_SETTLE = 4  # Frames after a cut.
_SMALLEST = 0.45  # Of 3×3 cells. Less counts in proportion.
_WAKE = 0.6  # The share that is left, after a frame, where nothing moves any more.
_TRACE = 0.02  # The weight of a still cell as looks are carried along.


class Evidence:
    """Follows an unbroken run of frames."""

    def __init__(self) -> None:
        self.movement = Movement()
        self.values = np.zeros((ROWS, COLUMNS, len(CUES)), np.float32)
        self._cover = np.zeros((ROWS, COLUMNS), np.float32)  # The share of the cells around each that move.
        self._look = f"edges.{LIGHTS[0]}"  # Which of the memory's looks were last compared with.
        self._looks = self._since_look = self._since_trunk = 0
        self._residuals, self._looked_at = np.zeros((0, 0)), self.movement.moving
        self._bins = np.zeros(0, int)
        self._offered: np.ndarray | None = None

    @property
    def settled(self) -> bool:
        return self.movement.frames >= _SETTLE

    def update(self, sample: Sample, memory: Memory) -> None:
        movement = self.movement
        movement.update(sample)
        fresh = np.zeros_like(self.values)
        fresh[movement.moving, :3], self._bins = memory.places.judge(movement)
        shares = np.array([*map(movement.share, _SPANS), 0], np.float32)
        shares[:3] = np.maximum(shares[:3], 1 / (movement.frames + _DOUBTS))
        if (distances := self._compare_looks(sample, memory)) is not None:
            fresh[movement.moving, 3], shares[3] = distances, max(_LOOK_SHARE, 1 / (self._looks + 0.25))
        carried = movement.carry(self.values)
        carried[..., 3] = movement.carry_by(self._cover + _TRACE, self.values[..., 3:])[..., 0]
        self._cover = cv2.blur(movement.moving.astype(np.float32), (3, 3))
        carried[self._cover == 0] *= _WAKE
        cover = np.maximum(self._cover, _SMALLEST)
        self.values = carried + shares * (cv2.blur(fresh, (3, 3)) / cover[..., None] - carried)

    def _compare_looks(self, sample: Sample, memory: Memory) -> np.ndarray | None:
        """Every few frames, each moving cell's distance from the nearest known look."""
        moving, self._offered = self.movement.moving, None
        self._since_look += 1
        self._since_trunk = self._since_trunk + 1 if sample.general is None else 0
        if sample.general is not None and (self._since_look >= _LOOK_EVERY or not self._looks):
            kind, descriptors = "trunk", trunk_descriptors(sample.general, moving)
        elif self._since_trunk >= _TRUNK_GONE and self._since_look >= _LOOK_EVERY:
            kind, descriptors = "edges", edge_descriptors(self.movement.picture, moving)
        else:
            return None
        if (look := f"{kind}.{memory.light.update(self.movement.picture)}") != self._look:
            self._look, self._looks, self.values[..., 3] = look, 0, 0
        self._looks, self._since_look = self._looks + 1, 0
        self._residuals, self._looked_at = memory.looks[look].residuals(descriptors), moving
        distances = np.linalg.norm(self._residuals, axis=1)
        if len(descriptors):
            self._offered = memory.looks[look].offer(descriptors, distances)
        return distances

    def levels(self, memory: Memory) -> np.ndarray:
        """The values on the scale of `Calibration`. Looks count once enough have been seen in this light."""
        calibrations = [memory.calibrations[name] for name in (*CUES[:3], self._look)]
        typical, alarm = np.array([(c.typical, c.alarm) for c in calibrations], np.float32).T
        gains = 1 / (alarm - typical)
        gains[3] *= calibrations[3].watched >= 0.8 * WARM_UP
        return np.maximum((self.values - typical) * gains, 0)

    def look(self, weights: np.ndarray) -> np.ndarray:
        """How the cells differ from the known looks, summed with these weights."""
        return weights[self._looked_at] @ self._residuals

    def record(self, spell: Spell, seconds: float) -> None:
        if self.settled and np.count_nonzero(self.movement.moving) >= 3:
            spell.bins.append((self._bins, seconds))
            for name, values in zip((*CUES[:3], self._look), cv2.split(self.values), strict=True):
                spell.peaks[name].append((values.max(), seconds))
            if self._offered is not None:
                spell.descriptors[self._look].append(self._offered)
