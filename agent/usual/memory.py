"""What is usual: gathered in spells of a few seconds, each of which is learned only once it has proved ordinary."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from .calibration import Calibration
from .light import LIGHTS, Light
from .looks import WIDTHS, Looks
from .places import Places
from .signatures import Habits

HORIZON = 14 * 86400.0  # Seconds in which what was learned fades to 1/e.
WARM_UP = 25.0  # Seconds of motion.

_QUIET_WARM_UP = 1800.0  # Seconds of stillness that teach as much.
_LONGEST_REST = 5.0  # Seconds between two frames that still count as watched.
_SPELL = 2.0  # Seconds.
_PATIENCE = 1200.0  # Seconds for which learning waits for oddities to end.
# Each floor is about the distance between two sights of one thing, which a very regular scene never shows.
_LOOK_ALARMS = {"trunk": (4.5, 1.1, 0.5), "edges": (6.0, 1.2, 0.5)}
_SIGNED = ("prototypes", "signatures")  # Every other array counts something.


@dataclass
class Spell:
    """Each sample comes with its frame's seconds. Looks and cues go by their names in `Memory`."""

    seconds: float = 0.0
    odd: bool = False
    bins: list[tuple[np.ndarray, float]] = field(default_factory=list)
    descriptors: defaultdict[str, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))
    peaks: defaultdict[str, list[tuple[float, float]]] = field(default_factory=lambda: defaultdict(list))


class Memory:
    """Each light has looks of its own, so that a night displaces nothing of the day."""

    def __init__(self) -> None:
        self.places, self.habits, self.light = Places(), Habits(), Light()
        self.looks: dict[str, Looks] = {}
        self.calibrations = {
            "speed": Calibration(1.5, 1.2, 0.5),
            "direction": Calibration(0.5, 1.2, 0.3),
            "place": Calibration(0.5, 1.2, 0.3),
            "forecast": Calibration(1, 1.5, 0),
        }
        for kind, light in product(WIDTHS, LIGHTS):
            self.looks[f"{kind}.{light}"] = Looks(WIDTHS[kind])
            self.calibrations[f"{kind}.{light}"] = Calibration(*_LOOK_ALARMS[kind])
        self.spell, self._last = Spell(), Spell()
        self._watched, self._withheld = np.zeros(()), np.zeros(())

    @property
    def familiarity(self) -> float:
        return min(float(self.calibrations["speed"].watched / WARM_UP + self._watched / _QUIET_WARM_UP), 1.0)

    def advance(self, seconds: float, elapsed: float) -> None:
        """Ends a frame that teaches for `seconds`, and came `elapsed` seconds after the last.

        A spell is learned a spell late: no thing is its own precedent, nor is an oddity's start.
        """
        self._watched += min(elapsed, _LONGEST_REST)
        self.habits.wait(elapsed, HORIZON)
        self.spell.seconds += seconds
        if self.spell.seconds < _SPELL:
            return
        spell, odd = self._last, self._last.odd or self.spell.odd
        self.spell, self._last = Spell(), self.spell
        self._withheld[...] = np.clip(self._withheld + (spell.seconds if odd else -spell.seconds), 0, _PATIENCE)
        if not odd or self._withheld >= _PATIENCE:
            self._learn(spell)
        if not odd:
            for name, peaks in spell.peaks.items():
                values, durations = np.transpose(peaks)
                self.calibrations[name].learn(values, durations, HORIZON)

    def _learn(self, spell: Spell) -> None:
        keep = math.exp(-spell.seconds / HORIZON)
        self.places.rest(min(float(self._watched) / _QUIET_WARM_UP, 1))
        if spell.bins:
            bins, seconds = zip(*spell.bins, strict=True)
            self.places.learn(np.concatenate(bins), np.repeat(seconds, list(map(len, bins))), keep)
        for name, descriptors in spell.descriptors.items():
            self.looks[name].learn(np.concatenate(descriptors), keep)

    def _arrays(self) -> dict[str, np.ndarray]:
        """The public arrays of the parts are what lasts."""
        parts = [("places", self.places), ("habits", self.habits), *self.looks.items(), *self.calibrations.items()]
        return {"watched": self._watched, "withheld": self._withheld} | {
            f"{name}.{key}": array
            for name, part in parts
            for key, array in vars(part).items()
            if isinstance(array, np.ndarray) and not key.startswith("_")
        }

    def state(self) -> dict[str, np.ndarray]:
        return {name: array.astype(np.float32) for name, array in self._arrays().items()}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        arrays = self._arrays()
        if strangers := state.keys() ^ arrays.keys():
            raise ValueError(f"what is usual has missing or unknown parts: {sorted(strangers)!r:.200}")
        for name, array in arrays.items():
            given = state[name]
            if (given.dtype, given.shape) != (np.float32, array.shape):
                raise ValueError(f"expected {name} as float32 {array.shape}, got {given.dtype} {given.shape}")
            if not (np.abs(given).max() < 1e12 and (name.endswith(_SIGNED) or given.min() >= 0)):
                raise ValueError(f"{name} holds values that no learning produces")
            array[...] = given
        self.places.summarise()
        for calibration in self.calibrations.values():
            calibration.summarise()
