"""Scores each frame against what is usual here, and then learns from it."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import cv2
import numpy as np

from . import signatures
from .evidence import Evidence
from .memory import Memory
from .movement import COLUMNS, ROWS, Sample
from .trails import Trails

REASONS = (
    "faster than usual",
    "against the usual direction",
    "where nothing usually moves",
    "unlike anything seen here",
)

_LONGEST_FRAME = 0.2  # Seconds. A slow camera's frames teach no more than this each.
_RIM, _INVOLVED = 0.6, 0.5  # The levels down to which a cell, and a cue, is part of an oddity. The alarm is at 1.
_BELOW_ALARM = 0.99
_CLEAR = 0.125  # The level past the alarm from which an oddity's time counts in full.
_SURE = 0.39  # Seconds for which it must last. A gesture or a fault in the flow is over sooner.


def _combined(levels: np.ndarray) -> np.ndarray:
    """The 4-norm over the cues: nearly the highest, and a little more where several agree."""
    squares = np.square(levels)
    return np.sqrt(np.sqrt(np.einsum("...i,...i", squares, squares)))


def _chief(levels: np.ndarray) -> int:
    """The cue that best says why these cells are odd. What moves oddly looks odd too, so looks come last."""
    return int(np.minimum(levels.max(0), (np.inf, np.inf, np.inf, 1)).argmax())


def _score(level: Any) -> Any:
    power = np.square(np.square(level))
    return power / (1 + power)


class Verdict(NamedTuple):
    """The default is that of a frame with nothing before it."""

    score: float = 0.0  # From 0 to 1. It reaches 0.5 just when there is an oddity.
    oddities: tuple[dict[str, Any], ...] = ()
    levels: np.ndarray = np.zeros((ROWS, COLUMNS), np.float32)

    def field(self, forecast: np.ndarray) -> np.ndarray:
        """The `surprise` field, given that of the forecast's error."""
        return np.maximum(forecast, _score(cv2.resize(self.levels, forecast.shape[::-1])))


class Usual:
    def __init__(self) -> None:
        self._memory = Memory()
        self.accepted = []
        self.cut()

    def cut(self) -> None:
        self._evidence, self._trails = Evidence(), Trails()

    @property
    def familiarity(self) -> float:
        """From 0 to 1. Below 1 the stream is too young to judge, and has no oddities."""
        return self._memory.familiarity

    @property
    def accepted(self) -> list[Any]:
        """Signatures whose like is not reported."""
        return copy.deepcopy(self._given)

    @accepted.setter
    def accepted(self, given: Iterable[Any]) -> None:
        given = list(given)
        self._accepted = np.reshape(list(map(signatures.from_json, given)), (-1, signatures.SIZE))
        self._given = copy.deepcopy(given)

    def state(self) -> dict[str, np.ndarray]:
        """What was learned, as float32 arrays of fixed shapes."""
        return self._memory.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Raises `ValueError`, and changes nothing, if the state is damaged."""
        memory = Memory()
        memory.restore(state)
        self._memory = memory
        self.cut()

    def step(self, sample: Sample, learn: bool = True) -> Verdict:
        """For each frame that follows another."""
        memory, evidence, seconds = self._memory, self._evidence, min(sample.seconds, _LONGEST_FRAME)
        self._trails.wait(seconds)
        evidence.update(sample, memory)
        levels = evidence.levels(memory)
        level, oddities = _combined(levels), []
        if self.familiarity < 1 or not evidence.settled:
            level = _BELOW_ALARM * self.familiarity * np.tanh(level)
        elif level.max() >= 1:
            oddities = self._oddities(level, levels, sample, learn)

        # A forecast also fails at every flash and every entrance, so its error alone raises no alarm.
        share, forecast = min(float(cv2.blur(sample.surprise, (5, 5)).max()), 0.999), memory.calibrations["forecast"]
        miss = (share / (1 - share)) ** 0.25
        jolt = _BELOW_ALARM * np.tanh((miss - forecast.typical) / (forecast.alarm - forecast.typical))
        if learn:
            evidence.record(memory.spell, seconds)
            memory.spell.peaks["forecast"].append((miss, seconds))
            memory.advance(seconds, sample.seconds)
        return Verdict(float(_score(max(float(level.max()), jolt))), tuple(oddities), level)

    def _oddities(self, level: np.ndarray, levels: np.ndarray, sample: Sample, learn: bool) -> list[Any]:
        """The regions past the alarm, oddest first. Lowers `level` where one is habitual, accepted or not yet sure."""
        memory, evidence, oddities = self._memory, self._evidence, []
        _, regions, stats, _ = cv2.connectedComponentsWithStats((level >= _RIM).astype(np.uint8))
        for index in np.unique(regions[level >= 1]):
            region, (x, y, width, height, _) = regions == index, stats[index]
            weights, cues = np.square(level * region), levels[region]
            box = np.array([x, y, x + width, y + height]) / ((COLUMNS, ROWS) * 2)
            heading = weights[region] @ evidence.movement.velocity[region]
            speed = evidence.values[region, 0].max()
            signature = signatures.sign(cues.max(0) >= _INVOLVED, box, speed, heading, evidence.look(weights))

            cues *= ~signatures.explains(memory.habits.formed(), signature).any(0)
            peak = float(_combined(cues).max())
            clarity = min(max(peak - 1, 0) / _CLEAR, 1)
            trail = self._trails.follow(signature, clarity * min(sample.seconds, _LONGEST_FRAME))
            if learn and peak >= 1:
                memory.spell.odd = True
                memory.habits.meet(signature, _chief(cues))
            cues *= ~signatures.explains(self._accepted, signature).any(0)
            level[region] = np.minimum(_combined(cues), np.inf if trail.seconds >= _SURE else _BELOW_ALARM)
            if (peak := float(level[region].max())) >= 1:
                oddities.append(
                    {
                        "box": np.rint(box * (sample.frame.shape[1::-1] * 2)).astype(int).tolist(),
                        "score": float(_score(peak)),
                        "reason": REASONS[_chief(cues)],
                        "signature": signatures.to_json(trail.whole),
                    }
                )
        return sorted(oddities, key=lambda oddity: -oddity["score"])
